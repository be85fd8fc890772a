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
};

/// The life of the sandbox's first process: it isolates, starts the command, relays signals and reaps. It ends when the
/// command or penstock does, and the kernel then kills all that is left in the sandbox.
[[noreturn]] void be_init(const Plan& plan, const Inheritance& inheritance, const Channel& channel);

}  // namespace penstock::sandbox
