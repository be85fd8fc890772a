#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <sys/types.h>

#include "proxy/sandbox/channel.hpp"
#include "proxy/sandbox/files/view.hpp"
#include "proxy/sandbox/network.hpp"

namespace penstock::sandbox {

// As env(1) has them.
inline constexpr int exit_cannot_isolate = 125;
inline constexpr int exit_cannot_execute = 126;
inline constexpr int exit_not_found = 127;

class Attribution;

struct Plan {
  std::vector<std::string> command;  // Not empty.
  const View& view;
  std::string layer;    // See Stage.
  std::string project;  // See Machine.
  std::set<std::uint16_t> forwarded_ports;
  bool has_tools = false;  // Besides its own.
};

/// New user, mount, network, PID and IPC namespaces for one command. Destroying it ends every process in them, and so
/// does the end of the thread that made it, which is the only one to use it.
class Sandbox {
 public:
  /// Call it while no other thread runs, and before any secret is read: the sandbox's first process is a copy of this
  /// one. Leaves the signals that are the command's blocked.
  static Result<std::unique_ptr<Sandbox>> create(const Plan& plan);
  Sandbox(const Sandbox&) = delete;
  ~Sandbox() { end(); }

  Listeners take_listeners() { return std::move(listeners_); }
  /// The sandbox is still being made when `create` returns, so that the proxy can start meanwhile. Call this before
  /// `run`.
  Status await_isolation();
  /// What the sandbox has had to tell the user since the last call.
  std::vector<std::string> take_notices() { return std::exchange(notices_, {}); }
  /// A TCP socket in the sandbox's network namespace, once the command runs. Safe on one other thread.
  Descriptor open_socket(int family) const;

  /// Runs the command with these NAME=VALUE, relays signals to it, and stops this process while it is stopped.
  /// Gives up this process's stdin and stdout. Returns the command's wait status, once no process of the command's is
  /// left.
  Result<int> run(const std::vector<std::string>& environment, Attribution& attribution);
  /// Ends every process in it, and takes the terminal back.
  void end();

 private:
  Sandbox(pid_t init, Channel channel, Channel sockets)
      : init_(init), channel_(std::move(channel)), sockets_(std::move(sockets)) {}

  /// Keeps a notice, and turns a failure into an error.
  Result<Message> receive();
  Status await_listeners();
  void pass_terminal() const;
  void relay(int signal) const;
  void stop_with_command(int signal) const;

  pid_t init_;  // 0 once it has ended.
  Channel channel_;
  Channel sockets_;
  std::vector<std::string> notices_;
  Listeners listeners_;
  Descriptor terminal_;  // The controlling one, if any.
  bool has_own_group_ = false;
};

/// As a shell gives it.
int exit_code_of(int wait_status);
/// The same, but after a death by signal this process dies of that signal instead.
int end_like(int wait_status);

/// Opens /dev/null, until exec, as any of descriptors 0 to 2 that is closed, and refuses a directory there, which would
/// lead round the sandbox's mounts. Call it before anything else is opened.
Status check_standard_streams();

}  // namespace penstock::sandbox
