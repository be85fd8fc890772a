#include "fuzz/target.hpp"
#include "proxy/ingress/socks_parser.hpp"

namespace {

namespace socks = penstock::ingress::socks;

/// However the bytes are cut, a message is never refused early, and ends at the same place.
template <class Parse>
void check_cuts(std::string_view bytes, Parse parse) {
  const auto whole = parse(bytes);
  if (!whole || !*whole) return;
  const std::size_t size = (*whole)->size;
  require(size <= bytes.size() && size <= 513, "a message is too long");
  for (std::size_t cut = 0; cut < size; ++cut) {
    const auto part = parse(bytes.substr(0, cut));
    require(part && !*part, "part of a message was not seen as incomplete");
  }
  const auto alone = parse(bytes.substr(0, size + 1));
  require(alone && *alone && (*alone)->size == size, "a message depends on what follows it");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  check_cuts(bytes, socks::parse_greeting);
  check_cuts(bytes, socks::parse_login);
  check_cuts(bytes, socks::parse_request);
  if (const auto request = socks::parse_request(bytes); request && *request && (*request)->target) {
    const penstock::Authority& target = *(*request)->target;
    const auto as_connect = penstock::Authority::parse(target.to_string(), std::nullopt);
    require(as_connect && *as_connect == target, "SOCKS5 takes a target that CONNECT reads differently");
  }
  return 0;
}
