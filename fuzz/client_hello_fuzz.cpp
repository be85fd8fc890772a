#include "fuzz/target.hpp"
#include "proxy/tls/client_hello.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using penstock::net::parse_client_hello;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto whole = parse_client_hello(bytes);
  const bool is_hello = whole && *whole;
  if (is_hello && (*whole)->server_name) {
    const penstock::Host& name = *(*whole)->server_name;
    const auto again = penstock::Host::parse(name.text());
    require(again && *again == name, "the server name is not canonical");
  }
  // The proxy acts on the first verdict, so later bytes must never change it.
  for (std::size_t cut = 0; cut < size; cut += 1 + size / 64) {
    const auto part = parse_client_hello(bytes.substr(0, cut));
    require(part || !whole, "a prefix is refused, but not the whole");
    if (part && *part) require(is_hello && (*part)->server_name == (*whole)->server_name, "the name changed");
  }
  return 0;
}
