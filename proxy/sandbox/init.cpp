#include "proxy/sandbox/init.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "proxy/net/socket.hpp"
#include "proxy/os/file.hpp"
#include "proxy/os/process.hpp"
#include "proxy/sandbox/mounts/guard.hpp"
#include "proxy/sandbox/privileges.hpp"
#include "proxy/sandbox/programs/attribution.hpp"
#include "proxy/sandbox/programs/labels.hpp"
#include "proxy/sandbox/programs/landlock.hpp"
#include "proxy/sandbox/signals.hpp"

namespace penstock::sandbox {
namespace {

using Kind = Message::Kind;

Result<Guard> isolate(const Plan& plan, const Inheritance& inheritance, Lines& lines, Descriptor& rules) {
  const Channel& channel = lines.control;
  if (::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) != 0) {
    return file_error("close", "inherited descriptors, which takes Linux 5.12");
  }
  if (Status became = become_user(inheritance.user, inheritance.group); !became) return became.error();
  // This process is a copy of penstock, environment and all.
  if (::prctl(PR_SET_DUMPABLE, 0) != 0) return file_error("protect", "the sandbox's first process");

  Result<Listeners> listeners = set_up_network(plan.forwarded_ports, rules);
  if (!listeners) return listeners.error();
  if (Status marks = pass_marks_on(); !marks && plan.has_tools) return marks.error();
  const auto hand_over = [&](Descriptor& socket) {
    channel.send({.kind = Kind::listener, .descriptor = std::move(socket)});
  };
  for (Descriptor* socket : {&listeners->transparent, &listeners->dns_udp, &listeners->dns_tcp}) hand_over(*socket);
  for (Descriptor& socket : listeners->forwarded) hand_over(socket);
  channel.send({Kind::listening});

  Result<Mounter> mounter = Mounter::mount(plan.view, plan.layer);
  if (!mounter) return mounter.error();
  const auto tell = [&channel](const std::string& text) { channel.send({.kind = Kind::notice, .text = text}); };
  std::ranges::for_each(mounter->shortfalls(), tell);
  Guard guard(std::move(*mounter), std::move(lines.host_socket_table), plan.project, tell);
  if (Status guarded = guard.check(); !guarded) return guarded.error();
  return guard;
}

[[noreturn]] void give_up(const Error& error, int code) {
  std::fputs(fmt::format("penstock: error: {}\n", error.message).c_str(), stderr);
  ::_exit(code);
}

[[noreturn]] void fail(const Channel& channel, const Error& error) {
  channel.send({.kind = Kind::failed, .text = error.message});
  ::_exit(exit_cannot_isolate);
}

/// With one tool, this only gives records their program, so a machine that cannot do it still runs the command.
Status submit_to_attribution(const Plan& plan, const Channel& channel) {
  if (plan.has_tools && !set_label(0, own_tool)) return file_error("label", "the command");
  Result<Descriptor> calls = report_calls(plan.has_tools);
  if (!calls) return plan.has_tools ? calls.error() : Status();
  channel.send({.kind = Kind::calls, .descriptor = std::move(*calls)});
  // So that penstock can read its first exec. Nothing else runs in the sandbox yet.
  ::prctl(PR_SET_DUMPABLE, 1);
  return {};
}

[[noreturn]] void be_command(const Plan& plan, const Inheritance& inheritance, const Channel& channel,
                             std::vector<std::string> environment) {
  for (const auto confine : {drop_capabilities, filter_system_calls, refuse_signals_to_others}) {
    if (const Status done = confine(); !done) give_up(done.error(), exit_cannot_isolate);
  }
  if (const Status done = submit_to_attribution(plan, channel); !done) give_up(done.error(), exit_cannot_isolate);
  // Until now the working directory is the stage, which the command must never have.
  if (::chdir(inheritance.directory.c_str()) != 0) {
    give_up(file_error("enter the working directory", inheritance.directory), exit_cannot_isolate);
  }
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

/// The command's wait status, once it has ended.
std::optional<int> reap(pid_t command, const Channel& channel) {
  take_pending(SIGCHLD);
  int status = 0;
  for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
    if (child != command) continue;
    if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
    channel.send({Kind::changed, status});
  }
  return std::nullopt;
}

/// Returns the command's wait status.
int supervise(pid_t command, bool has_own_group, const Lines& lines, Guard& guard) {
  const sigset_t children = signal_set({SIGCHLD});
  const Descriptor changes(::signalfd(-1, &children, 0));
  if (!changes) fail(lines.control, file_error("watch", "the command"));
  std::array<pollfd, 4> events{{{changes.get(), POLLIN, 0},
                                {lines.control.descriptor(), POLLIN, 0},
                                {lines.sockets.descriptor(), POLLIN, 0},
                                {guard.descriptor(), POLLIN, 0}}};
  const auto& [child, control, sockets, files] = events;
  for (Instant checked = system_clock().now();;) {
    if (const std::optional<int> status = reap(command, lines.control)) return *status;
    ::poll(events.data(), events.size(), static_cast<int>(Guard::interval.count()));
    if (files.revents != 0 || system_clock().now() - checked >= Guard::interval) {
      if (const Status guarded = guard.check(); !guarded) fail(lines.control, guarded.error());
      checked = system_clock().now();
    }
    if (sockets.revents == 0 && control.revents == 0) continue;
    const std::optional<Message> message = (control.revents != 0 ? lines.control : lines.sockets).receive();
    if (!message) ::_exit(0);
    if (message->kind == Kind::socket) {
      lines.sockets.send({.kind = Kind::socket, .descriptor = net::open_tcp(message->value)});
    } else if (has_own_group || !take_pending(message->value)) {
      // A signal that came here too was sent to the whole group, as the terminal's are, so the command has had it.
      ::kill(command, message->value);
    }
  }
}

}  // namespace

void be_init(const Plan& plan, const Inheritance& inheritance, Lines lines) {
  const Channel& channel = lines.control;
  // Should penstock have died already, the channel says so.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  Descriptor rules;
  Result<Guard> guard = isolate(plan, inheritance, lines, rules);
  if (!guard) fail(channel, guard.error());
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
  if (command == 0) be_command(plan, inheritance, channel, std::move(environment));
  ::close_range(STDIN_FILENO, STDERR_FILENO, 0);
  const int status = supervise(command, message->value != 0, lines, *guard);

  // penstock reviews the project as soon as it hears, so nothing may be left that could still change it.
  ::kill(-1, SIGKILL);
  while (::waitpid(-1, nullptr, __WALL) > 0) continue;
  guard->remove_forbidden_files();
  channel.send({Kind::changed, status});
  ::_exit(0);
}

}  // namespace penstock::sandbox
