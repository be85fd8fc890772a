#pragma once

#include <csignal>

#include "proxy/sandbox/channel.hpp"
#include "proxy/sandbox/sandbox.hpp"

namespace penstock::sandbox {

/// What penstock had when it started, and the command must have.
struct Inheritance {
  uid_t user;
  gid_t group;
  sigset_t blocked;
  std::string directory;
};

/// What the first process has from outside.
struct Lines {
  Channel control;
  Channel sockets;
  Descriptor host_socket_table;  // /proc/net/unix
};

/// The life of the sandbox's first process: it isolates, starts the command, guards its files, relays signals and
/// reaps. It ends when the command or penstock does, and so does all that is left in the sandbox.
[[noreturn]] void be_init(const Plan& plan, const Inheritance& inheritance, Lines lines);

}  // namespace penstock::sandbox
