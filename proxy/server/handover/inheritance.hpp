#pragma once

#include <map>
#include <string>
#include <string_view>

#include "policy/rules/policy.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::server::handover {

// The names under which sockets pass from one process to the next.

/// By the address as it is configured. The purpose only tells apart those with port 0.
std::string socket_name(const Endpoint& configured, std::string_view purpose);
std::string socket_name(const policy::Admin& admin);
/// For a DNS listener's UDP socket, by the address that it is bound to.
std::string datagram_socket_name(const Endpoint& bound);

/// What a new process starts with that takes over from an old one.
class Inheritance {
 public:
  void add(std::string name, Descriptor socket) { sockets_.emplace(std::move(name), std::move(socket)); }
  /// The first that has this name. Unset if there is none.
  Descriptor take(const std::string& name);
  /// Makes those that were not taken refuse clients. Call it once the old process has stopped accepting.
  void retire_the_rest();

  std::string log_key_check;

 private:
  std::multimap<std::string, Descriptor> sockets_;
};

}  // namespace penstock::server::handover
