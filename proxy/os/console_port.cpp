#include "proxy/os/console_port.hpp"

#include <string>

#include <sys/socket.h>
#include <sys/un.h>

namespace penstock {
namespace {

/// Calls `bind` or `connect`. Empty if that fails.
Descriptor attach(int (*call)(int, const sockaddr*, socklen_t), std::uint16_t port) {
  Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string name = "penstock-console-" + std::to_string(port);
  name.copy(&address.sun_path[1], name.size());
  const auto size = static_cast<socklen_t>(sizeof address.sun_family + 1 + name.size());
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0 ? std::move(socket) : Descriptor();
}

}  // namespace

Descriptor mark_console_port(std::uint16_t port) { return attach(::bind, port); }

bool is_console_port(std::uint16_t port) { return static_cast<bool>(attach(::connect, port)); }

}  // namespace penstock
