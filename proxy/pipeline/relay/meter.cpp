#include "proxy/pipeline/relay/meter.hpp"

namespace penstock::pipeline {

net::Task<Status> Meter::charge_all(std::uint64_t size) const {
  if (try_charge(size)) co_return Status();
  const Result<std::uint64_t> spent = co_await account_->spend(kind_, size, size);
  if (!spent) co_return spent.error();
  co_return Status();
}

std::uint64_t size_of(const http::Fields& fields) {
  constexpr std::string_view punctuation = ": \r\n";
  std::uint64_t size = 0;
  for (const http::Field field : fields) size += field.name.size() + field.value.size() + punctuation.size();
  return size;
}

std::uint64_t size_of(const http::RequestHead& request) {
  constexpr std::string_view fixed = "  HTTP/1.1\r\nHost: \r\n\r\n";
  return request.method.size() + request.target.size() + request.stated_authority().size() + fixed.size() +
         size_of(request.fields);
}

}  // namespace penstock::pipeline
