#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <sys/types.h>

#include "proxy/sandbox/channel.hpp"
#include "proxy/sandbox/layout.hpp"
#include "proxy/sandbox/network.hpp"

namespace penstock::sandbox {

// As env(1) has them.
inline constexpr int exit_cannot_isolate = 125;
inline constexpr int exit_cannot_execute = 126;
inline constexpr int exit_not_found = 127;

struct Plan {
  std::vector<std::string> command;  // Not empty.
  Layout layout;
  std::set<std::uint16_t> forwarded_ports;
};

/// New user, mount, network, PID and IPC namespaces for one command. Destroying it ends every process in them, and so
/// does the end of the thread that made it, which is the only one to use it.
class Sandbox {
 public:
  /// Call it before any thread starts or any secret is read: the sandbox's first process is a copy of this one.
  /// Leaves the signals that are the command's blocked.
  static Result<std::unique_ptr<Sandbox>> create(const Plan& plan);
  Sandbox(const Sandbox&) = delete;
  ~Sandbox();

  Listeners take_listeners() { return std::move(listeners_); }

  /// Runs the command with these NAME=VALUE, relays signals to it, and stops this process while it is stopped.
  /// Gives up this process's stdin and stdout. Returns the command's wait status.
  Result<int> run(const std::vector<std::string>& environment);

 private:
  Sandbox(pid_t init, Channel channel) : init_(init), channel_(std::move(channel)) {}

  Status await_isolation();
  void pass_terminal() const;
  void relay(int signal) const;
  void stop_with_command(int signal) const;

  pid_t init_;
  Channel channel_;
  Listeners listeners_;
  Descriptor terminal_;  // The controlling one, if any.
  bool has_own_group_ = false;
};

/// The exit code for a wait status. If that is a death by signal, this process dies of the same one instead.
int end_like(int wait_status);

/// Opens /dev/null, until exec, as any of descriptors 0 to 2 that is closed, and refuses a directory there, which would
/// lead round the sandbox's mounts. Call it before anything else is opened.
Status check_standard_streams();

}  // namespace penstock::sandbox
