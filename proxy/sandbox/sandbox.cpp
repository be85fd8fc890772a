#include "proxy/sandbox/sandbox.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "proxy/os/file.hpp"
#include "proxy/sandbox/init.hpp"
#include "proxy/sandbox/programs/attribution.hpp"
#include "proxy/sandbox/requirements/namespaces.hpp"
#include "proxy/sandbox/signals.hpp"

namespace penstock::sandbox {
namespace {

using Kind = Message::Kind;

// Whether penstock is a whole job at a terminal, and not part of a pipeline or a script.
bool is_whole_job() {
  return ::tcgetpgrp(STDIN_FILENO) == ::getpid() && ::tcgetpgrp(STDOUT_FILENO) == ::getpid() &&
         ::getpgrp() == ::getpid();
}

// The other end of a pipe must see it close when the command closes it.
void give_up_streams() {
  const Descriptor nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) ::dup2(nothing.get(), stream);
}

void take_default_action(int signal) {
  const sigset_t only = signal_set({signal});
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  ::pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace

Result<std::unique_ptr<Sandbox>> Sandbox::create(const Plan& plan) {
  auto channels = Channel::make_pair();
  if (!channels) return channels.error();
  auto socket_channels = Channel::make_pair();
  if (!socket_channels) return socket_channels.error();
  Descriptor socket_table(::open("/proc/net/unix", O_RDONLY | O_CLOEXEC));
  if (!socket_table) return file_error("read", "/proc/net/unix");
  Inheritance inheritance{::geteuid(), ::getegid(), {}, real_path(".")};
  if (inheritance.directory.empty()) return file_error("find", "the working directory");
  sigset_t blocked = relayed_signals();
  for (const int signal : {SIGCHLD, SIGPIPE, SIGXFSZ}) sigaddset(&blocked, signal);
  ::sigprocmask(SIG_BLOCK, &blocked, &inheritance.blocked);

  const Result<pid_t> init = fork_into_namespaces();
  if (!init) return init.error();
  if (*init == 0) {
    channels->first.close();
    socket_channels->first.close();
    be_init(plan, inheritance,
            {std::move(channels->second), std::move(socket_channels->second), std::move(socket_table)});
  }
  channels->second.close();
  socket_channels->second.close();
  ::prctl(PR_SET_DUMPABLE, 0);
  std::unique_ptr<Sandbox> sandbox(new Sandbox(*init, std::move(channels->first), std::move(socket_channels->first)));
  if (const Status listening = sandbox->await_listeners(); !listening) return with_namespace_advice(listening.error());
  return sandbox;
}

void Sandbox::end() {
  if (init_ == 0) return;
  ::kill(init_, SIGKILL);
  ::waitpid(std::exchange(init_, 0), nullptr, 0);
  // A shell in the sandbox cannot name our process group, so it cannot give the terminal back.
  const pid_t foreground = ::tcgetpgrp(terminal_.get());
  if (foreground > 0 && ::kill(-foreground, 0) != 0 && errno == ESRCH) ::tcsetpgrp(terminal_.get(), ::getpgrp());
}

Result<Message> Sandbox::receive() {
  std::optional<Message> message = channel_.receive();
  if (!message) return Error{Reason::bad_configuration, "the sandbox's first process was killed"};
  if (message->kind == Kind::failed) return Error{Reason::bad_configuration, message->text};
  const bool is_news = message->kind == Kind::notice && std::ranges::count(notices_, message->text) == 0;
  if (is_news) notices_.push_back(message->text);
  return std::move(*message);
}

Status Sandbox::await_listeners() {
  const std::array order{&listeners_.transparent, &listeners_.dns_udp, &listeners_.dns_tcp};
  for (std::size_t count = 0;; ++count) {
    Result<Message> message = receive();
    if (!message) return message.error();
    if (message->kind == Kind::listening) return {};
    (count < order.size() ? *order[count] : listeners_.forwarded.emplace_back()) = std::move(message->descriptor);
  }
}

Status Sandbox::await_isolation() {
  for (;;) {
    const Result<Message> message = receive();
    if (!message) return with_namespace_advice(message.error());
    if (message->kind == Kind::isolated) return {};
  }
}

Descriptor Sandbox::open_socket(int family) const {
  std::optional<Message> answer = sockets_.send({Kind::socket, family}) ? sockets_.receive() : std::nullopt;
  return answer ? std::move(answer->descriptor) : Descriptor();
}

void Sandbox::pass_terminal() const {
  if (::tcgetpgrp(terminal_.get()) == ::getpgrp()) ::tcsetpgrp(terminal_.get(), init_);
}

void Sandbox::relay(int signal) const {
  if (has_own_group_ && signal == SIGCONT) {
    pass_terminal();
    ::kill(-init_, SIGCONT);
  } else {
    channel_.send({Kind::signal, signal});
  }
}

// Whoever waits for penstock must see the command stop. If something else continues or kills the command, the news of
// it continues this process.
void Sandbox::stop_with_command(int signal) const {
  const int socket = channel_.descriptor();
  ::fcntl(socket, F_SETOWN, ::getpid());
  ::fcntl(socket, F_SETSIG, SIGCONT);
  ::fcntl(socket, F_SETFL, O_ASYNC);
  pollfd news{socket, POLLIN, 0};
  sigset_t pending;
  ::sigpending(&pending);
  if (::poll(&news, 1, 0) == 0 && sigismember(&pending, SIGCONT) == 0) take_default_action(signal);
  ::fcntl(socket, F_SETFL, 0);
  // With no shell to continue it, a job ignores the terminal's stop. This process just did, so the command must too.
  ::sigpending(&pending);
  if (has_own_group_ && ::poll(&news, 1, 0) == 0 && sigismember(&pending, SIGCONT) == 0) relay(SIGCONT);
}

Result<int> Sandbox::run(const std::vector<std::string>& environment, Attribution& attribution) {
  const sigset_t relayed = relayed_signals();
  const Descriptor signals(::signalfd(-1, &relayed, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals) return file_error("watch for", "signals");
  terminal_ = Descriptor(::open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  // An interactive shell needs a process group that it can name. Elsewhere the command stays in ours, so that the rest
  // of the job keeps the terminal and its signals.
  has_own_group_ = terminal_ && is_whole_job() && ::setpgid(init_, init_) == 0;
  if (has_own_group_) pass_terminal();
  give_up_streams();
  for (const std::string& variable : environment) {
    if (!channel_.send({.kind = Kind::variable, .text = variable})) return file_error("pass on", "the environment");
  }
  channel_.send({Kind::start, has_own_group_ ? 1 : 0});

  std::array<pollfd, 2> events{{{signals.get(), POLLIN, 0}, {channel_.descriptor(), POLLIN, 0}}};
  for (;;) {
    if (::poll(events.data(), events.size(), -1) < 0) continue;
    for (signalfd_siginfo sent{}; ::read(signals.get(), &sent, sizeof sent) > 0;) {
      const bool is_news = sent.ssi_signo == SIGCONT && sent.ssi_code != SI_USER && sent.ssi_code != SI_KERNEL;
      if (!is_news) relay(static_cast<int>(sent.ssi_signo));
    }
    if (events[1].revents == 0) continue;
    Result<Message> message = receive();
    if (!message) return message.error();
    if (message->kind == Kind::calls) attribution.start(std::move(message->descriptor));
    if (message->kind != Kind::changed) continue;
    const int status = message->value;
    if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
    if (WIFSTOPPED(status)) stop_with_command(WSTOPSIG(status));
  }
}

int exit_code_of(int wait_status) {
  return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

int end_like(int wait_status) {
  if (!WIFEXITED(wait_status)) take_default_action(WTERMSIG(wait_status));
  return exit_code_of(wait_status);
}

Status check_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    struct stat status{};
    if (::fstat(stream, &status) != 0 && ::open("/dev/null", O_RDWR | O_CLOEXEC) != stream) {
      return file_error("open", "/dev/null");
    }
    if (S_ISDIR(status.st_mode)) {
      return Error{Reason::bad_configuration, fmt::format("descriptor {} is a directory; redirect it", stream)};
    }
  }
  return {};
}

}  // namespace penstock::sandbox
