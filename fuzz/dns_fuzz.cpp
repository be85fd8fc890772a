#include "fuzz/target.hpp"
#include "proxy/dns/responder.hpp"

namespace dns = penstock::dns;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // Small, and kept between inputs, so that names are evicted.
  static dns::NameTable names(*penstock::Cidr::parse("198.18.0.0/24"), penstock::system_clock());
  static const penstock::policy::Listener listener;
  const dns::Responder responder{names, listener};
  const auto client = *penstock::IpAddress::parse("127.0.0." + std::to_string(size % 8));

  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const std::optional<std::string> reply = responder.reply_to(bytes, client);
  require(reply.has_value() == (size >= 12 && data[2] < 0x80), "only queries, and all of them, are answered");
  if (!reply) return 0;
  require(reply->starts_with(bytes.substr(0, 2)), "the reply has another id");
  require(reply->size() < 512 && reply->size() <= size + 28, "the reply adds more than one address record");
  require(!responder.reply_to(*reply, client), "a reply was answered");
  require(responder.reply_to(bytes, client) == reply, "asking again gives another answer");
  return 0;
}
