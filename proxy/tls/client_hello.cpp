#include "proxy/tls/client_hello.hpp"

#include <string>

namespace penstock::net {
namespace {

constexpr std::size_t max_hello_size = 64 * 1024;
// A hello cut into tiny records would otherwise be several times that on the wire.
constexpr std::size_t max_wire_size = 2 * max_hello_size;
constexpr std::size_t handshake_header_size = 4;
constexpr std::size_t version_and_random_size = 2 + 32;
constexpr char client_hello_type = 1;
constexpr std::size_t server_name_extension = 0;
constexpr std::size_t host_name_type = 0;

/// Reads TLS's big-endian numbers and length-prefixed vectors. Past the end it gives nothing, and remembers that.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(std::size_t count) {
    overrun_ |= count > rest_.size();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::size_t number(std::size_t width) {
    std::size_t value = 0;
    for (const char byte : bytes(width)) value = value << 8U | static_cast<unsigned char>(byte);
    return value;
  }
  std::string_view vector(std::size_t length_width) { return bytes(number(length_width)); }

  bool empty() const { return rest_.empty(); }
  bool overrun() const { return overrun_; }
  bool ended_exactly() const { return empty() && !overrun_; }

 private:
  std::string_view rest_;
  bool overrun_ = false;
};

Error malformed() { return {Reason::bad_request, "the TLS ClientHello is malformed"}; }

Error too_large() { return {Reason::too_large, "the TLS ClientHello is over 64 KiB"}; }

Result<Host> parse_server_name(std::string_view extension) {
  Reader outer(extension);
  Reader names(outer.vector(2));
  const std::size_t type = names.number(1);
  const std::string_view name = names.vector(2);
  // Servers disagree on which of two names counts.
  if (type != host_name_type || !names.ended_exactly() || !outer.ended_exactly()) return malformed();
  return Host::parse(name);
}

Result<std::optional<ClientHello>> parse_body(std::string_view body) {
  Reader hello(body);
  hello.bytes(version_and_random_size);
  hello.vector(1);  // session id
  hello.vector(2);  // cipher suites
  hello.vector(1);  // compression methods
  Reader extensions(hello.empty() ? std::string_view() : hello.vector(2));
  if (!hello.ended_exactly()) return malformed();

  ClientHello parsed;
  while (!extensions.empty()) {
    const std::size_t type = extensions.number(2);
    const std::string_view content = extensions.vector(2);
    if (extensions.overrun()) return malformed();
    if (type != server_name_extension) continue;
    if (parsed.server_name) return malformed();
    Result<Host> name = parse_server_name(content);
    if (!name) return name.error();
    parsed.server_name = std::move(*name);
  }
  return std::optional(std::move(parsed));
}

}  // namespace

Result<std::optional<ClientHello>> parse_client_hello(std::string_view bytes) {
  std::string message;
  for (Reader records(bytes.substr(0, max_wire_size)); !records.empty();) {
    if (!starts_like_tls(records.bytes(3))) return malformed();
    const std::string_view fragment = records.vector(2);
    if (records.overrun()) break;
    if (fragment.empty()) return malformed();
    message += fragment;
    if (message.front() != client_hello_type) return malformed();
    if (message.size() < handshake_header_size) continue;

    const std::size_t size = Reader(std::string_view(message).substr(1)).number(3);
    if (size > max_hello_size) return too_large();
    if (message.size() > handshake_header_size + size) return malformed();
    if (message.size() == handshake_header_size + size) {
      return parse_body(std::string_view(message).substr(handshake_header_size));
    }
  }
  if (bytes.size() >= max_wire_size) return too_large();
  return std::optional<ClientHello>();
}

}  // namespace penstock::net
