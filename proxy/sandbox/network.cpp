#include "proxy/sandbox/network.hpp"

#include <cstring>

#include <net/if.h>
#include <net/route.h>
#include <sys/ioctl.h>

#include "proxy/net/socket.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/forward.hpp"

namespace penstock::sandbox {
namespace {

Endpoint at(std::string_view address, std::uint16_t port = 0) { return {*IpAddress::parse(address), port}; }

sockaddr raw(std::string_view address) { return *net::SocketAddress(at(address)).get(); }

bool change_interface(int socket, unsigned long change, const char* name, ifreq request) {
  std::strncpy(request.ifr_name, name, IFNAMSIZ - 1);
  return ::ioctl(socket, change, &request) == 0;
}

// The rules see only packets that have a route.
bool route_all_to_loopback(int socket) {
  std::string device = "lo";
  rtentry route{};
  route.rt_dst = route.rt_genmask = raw("0.0.0.0");
  route.rt_flags = RTF_UP;
  route.rt_dev = device.data();
  return change_interface(socket, SIOCSIFFLAGS, "lo", {.ifr_ifru = {.ifru_flags = IFF_UP}}) &&
         change_interface(socket, SIOCSIFADDR, "lo:1", {.ifr_ifru = {.ifru_addr = raw(own_address)}}) &&
         change_interface(socket, SIOCSIFNETMASK, "lo:1", {.ifr_ifru = {.ifru_netmask = raw("255.255.255.255")}}) &&
         ::ioctl(socket, SIOCADDRT, &route) == 0;
}

Status listen_into(Descriptor& place, const Endpoint& endpoint) {
  Result<Descriptor> socket = net::listen_on(endpoint);
  if (!socket) return socket.error();
  place = std::move(*socket);
  return {};
}

}  // namespace

Result<Listeners> set_up_network(const std::set<std::uint16_t>& forwarded_ports, Descriptor& rules) {
  Listeners listeners{.dns_udp = Descriptor(::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0))};
  if (!route_all_to_loopback(listeners.dns_udp.get())) return file_error("set up", "the sandbox's loopback");

  const Endpoint resolver = at("127.0.0.1", dns_port);
  if (net::SocketAddress address(resolver); ::bind(listeners.dns_udp.get(), address.get(), address.size) != 0) {
    return file_error("listen on", resolver.to_string());
  }
  if (Status made = listen_into(listeners.dns_tcp, resolver); !made) return made.error();
  for (const std::uint16_t port : forwarded_ports) {
    if (Status made = listen_on_loopback(port, listeners.forwarded); !made) return made.error();
  }
  if (Status made = listen_into(listeners.transparent, at("127.0.0.1", transparent_port)); !made) return made.error();

  Result<Descriptor> redirected = redirect_to_proxy(at(own_address).address);
  if (!redirected) return redirected.error();
  rules = std::move(*redirected);
  return listeners;
}

}  // namespace penstock::sandbox
