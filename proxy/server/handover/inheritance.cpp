#include "proxy/server/handover/inheritance.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

namespace penstock::server::handover {
namespace {

constexpr std::string_view unix_opening = "unix ";

}  // namespace

std::string socket_name(const Endpoint& configured, std::string_view purpose) {
  return fmt::format("tcp {} {}", configured.to_string(), configured.port == 0 ? purpose : "");
}

std::string socket_name(const policy::Admin& admin) {
  return admin.address ? socket_name(*admin.address, "admin") : std::string(unix_opening) + admin.socket;
}

std::string datagram_socket_name(const Endpoint& bound) { return "udp " + bound.to_string(); }

Descriptor Inheritance::take(const std::string& name) {
  const auto first = sockets_.lower_bound(name);
  if (first == sockets_.end() || first->first != name) return {};
  return std::move(sockets_.extract(first).mapped());
}

void Inheritance::retire_the_rest() {
  for (const auto& [name, socket] : sockets_) {
    ::shutdown(socket.get(), SHUT_RD);
    if (name.starts_with(unix_opening)) ::unlink(name.c_str() + unix_opening.size());
  }
  sockets_.clear();
}

}  // namespace penstock::server::handover
