#include "proxy/sandbox/init.hpp"

#include <array>
#include <cerrno>
#include <cstdio>

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "policy/types/file.hpp"
#include "policy/types/process.hpp"
#include "proxy/sandbox/mounts.hpp"
#include "proxy/sandbox/privileges.hpp"
#include "proxy/sandbox/signals.hpp"

namespace penstock::sandbox {
namespace {

using Kind = Message::Kind;

Status isolate(const Plan& plan, const Inheritance& inheritance, const Channel& channel) {
  if (::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) != 0) {
    return file_error("close", "inherited descriptors, which takes Linux 5.12");
  }
  if (Status became = become_user(inheritance.user, inheritance.group); !became) return became;
  // This process is a copy of penstock, environment and all.
  if (::prctl(PR_SET_DUMPABLE, 0) != 0) return file_error("protect", "the sandbox's first process");
  // nft must not come from PATH: an earlier command may have written to a directory on it.
  ::clearenv();

  Result<Listeners> listeners = set_up_network(plan.forwarded_ports);
  if (!listeners) return listeners.error();
  const auto hand_over = [&](Descriptor& socket) {
    channel.send({.kind = Kind::listener, .descriptor = std::move(socket)});
  };
  for (Descriptor* socket : {&listeners->transparent, &listeners->dns_udp, &listeners->dns_tcp}) hand_over(*socket);
  for (Descriptor& socket : listeners->forwarded) hand_over(socket);

  if (Status mounted = mount_layout(plan.layout); !mounted) return mounted;
  if (Status dropped = drop_capabilities(); !dropped) return dropped;
  return filter_system_calls();
}

[[noreturn]] void give_up(const Error& error, int code) {
  std::fputs(fmt::format("penstock: error: {}\n", error.message).c_str(), stderr);
  ::_exit(code);
}

[[noreturn]] void be_command(const Plan& plan, const Inheritance& inheritance, std::vector<std::string> environment) {
  const Status shut = shut_out_other_processes(plan.layout.lent_sockets);
  if (!shut) give_up(shut.error(), exit_cannot_isolate);
  if (inherited_ignoring_children) std::signal(SIGCHLD, SIG_IGN);
  ::sigprocmask(SIG_SETMASK, &inheritance.blocked, nullptr);

  std::vector<std::string> command = plan.command;
  std::vector<char*> variables = pointers_to(environment);
  const std::vector<char*> arguments = pointers_to(command);
  environ = variables.data();
  ::execvp(command.front().c_str(), arguments.data());
  const int code = errno == ENOENT ? exit_not_found : exit_cannot_execute;
  give_up(file_error("run", command.front()), code);
}

/// False once the command has ended.
bool reap(pid_t command, const Channel& channel) {
  take_pending(SIGCHLD);
  int status = 0;
  for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
    if (child != command) continue;
    channel.send({Kind::changed, status});
    if (WIFEXITED(status) || WIFSIGNALED(status)) return false;
  }
  return true;
}

void supervise(pid_t command, bool has_own_group, const Channel& channel) {
  const sigset_t children = signal_set({SIGCHLD});
  const Descriptor changes(::signalfd(-1, &children, 0));
  std::array<pollfd, 2> events{{{changes.get(), POLLIN, 0}, {channel.descriptor(), POLLIN, 0}}};
  while (changes && reap(command, channel)) {
    if (::poll(events.data(), events.size(), -1) < 0 || events[1].revents == 0) continue;
    const std::optional<Message> message = channel.receive();
    if (!message) return;
    // A signal that came here too was sent to the whole group, as the terminal's are, so the command has had it.
    if (has_own_group || !take_pending(message->value)) ::kill(command, message->value);
  }
}

}  // namespace

void be_init(const Plan& plan, const Inheritance& inheritance, const Channel& channel) {
  // Should penstock have died already, the channel says so.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (const Status isolated = isolate(plan, inheritance, channel); !isolated) {
    channel.send({.kind = Kind::failed, .text = isolated.error().message});
    ::_exit(exit_cannot_isolate);
  }
  channel.send({Kind::isolated});

  std::vector<std::string> environment;
  std::optional<Message> message;
  while ((message = channel.receive()) && message->kind == Kind::variable) environment.push_back(message->text);
  if (!message) ::_exit(exit_cannot_isolate);

  // The command cannot have had what came before it, so those signals must be relayed.
  const sigset_t early = relayed_signals();
  for (const timespec no_time{}; ::sigtimedwait(&early, nullptr, &no_time) > 0;) continue;
  const pid_t command = ::fork();
  if (command < 0) give_up(file_error("start", plan.command.front()), exit_cannot_isolate);
  if (command == 0) be_command(plan, inheritance, std::move(environment));
  ::close_range(STDIN_FILENO, STDERR_FILENO, 0);
  supervise(command, message->value != 0, channel);
  ::_exit(0);
}

}  // namespace penstock::sandbox
