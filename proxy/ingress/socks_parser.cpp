#include "proxy/ingress/socks_parser.hpp"

#include <algorithm>
#include <array>

namespace penstock::ingress::socks {
namespace {

constexpr char connect_command = 1;
constexpr char ipv4_type = 1;
constexpr char name_type = 3;
constexpr char ipv6_type = 4;
constexpr std::size_t request_header_size = 4;
constexpr std::size_t port_size = 2;

Error bad(const char* message) { return {Reason::bad_request, message}; }

std::size_t number_at(std::string_view bytes, std::size_t offset) { return static_cast<unsigned char>(bytes[offset]); }

/// The bytes that the length at `offset` counts, if they have all come.
std::optional<std::string_view> counted_at(std::string_view bytes, std::size_t offset) {
  if (bytes.size() <= offset || bytes.size() <= offset + number_at(bytes, offset)) return std::nullopt;
  return bytes.substr(offset + 1, number_at(bytes, offset));
}

Result<Authority> target_of(char type, std::string_view address, std::size_t port) {
  if (port == 0) return bad("the SOCKS5 request is for port 0");
  if (type == name_type) {
    Result<Host> host = Host::parse(address.substr(1));
    if (!host) return host.error();
    return Authority{std::move(*host), static_cast<std::uint16_t>(port)};
  }
  std::array<std::uint8_t, 16> raw{};
  std::ranges::copy(address, raw.begin());
  const Host host(type == ipv4_type ? IpAddress::from_v4(std::span(raw).first<4>()) : IpAddress::from_v6(raw));
  return Authority{host, static_cast<std::uint16_t>(port)};
}

}  // namespace

Result<std::optional<Greeting>> parse_greeting(std::string_view bytes) {
  if (!bytes.empty() && bytes.front() != version) return bad("this is not SOCKS5");
  const std::optional<std::string_view> methods = counted_at(bytes, 1);
  if (!methods) return std::optional<Greeting>();
  Greeting greeting{2 + methods->size(), Method::unacceptable};
  for (const Method method : {Method::anonymous, Method::password}) {
    if (methods->find(static_cast<char>(method)) != std::string_view::npos) greeting.method = method;
  }
  return std::optional(greeting);
}

Result<std::optional<Login>> parse_login(std::string_view bytes) {
  if (!bytes.empty() && bytes.front() != login_version) return bad("the SOCKS5 login is malformed");
  const std::optional<std::string_view> user = counted_at(bytes, 1);
  if (!user) return std::optional<Login>();
  const std::optional<std::string_view> password = counted_at(bytes, 2 + user->size());
  if (!password) return std::optional<Login>();
  return std::optional(Login{3 + user->size() + password->size(), *user, *password});
}

Result<std::optional<Request>> parse_request(std::string_view bytes) {
  if (!bytes.empty() && bytes.front() != version) return bad("the SOCKS5 request is malformed");
  if (bytes.size() <= request_header_size) return std::optional<Request>();
  const char type = bytes[3];
  if (type != ipv4_type && type != ipv6_type && type != name_type) {
    return std::optional(Request{request_header_size, bad("the SOCKS5 request has an unknown type of address"),
                                 Reply::address_type_not_supported});
  }
  const std::size_t literal_size = type == ipv4_type ? 4 : 16;
  const std::size_t address_size = type == name_type ? 1 + number_at(bytes, request_header_size) : literal_size;
  const std::size_t size = request_header_size + address_size + port_size;
  if (bytes.size() < size) return std::optional<Request>();
  if (bytes[1] != connect_command) {
    return std::optional(
        Request{size, bad("of the SOCKS5 commands, only CONNECT is supported"), Reply::command_not_supported});
  }
  const std::size_t port = number_at(bytes, size - 2) << 8U | number_at(bytes, size - 1);
  return std::optional(
      Request{size, target_of(type, bytes.substr(request_header_size, address_size), port), std::nullopt});
}

Reply reply_for(Reason reason) {
  if (reason == Reason::dns_failed) return Reply::host_unreachable;
  if (reason == Reason::connect_failed) return Reply::connection_refused;
  if (reason == Reason::upstream_timeout) return Reply::timed_out;
  return status_of(reason) > 400 && status_of(reason) < 500 ? Reply::not_allowed : Reply::general_failure;
}

}  // namespace penstock::ingress::socks
