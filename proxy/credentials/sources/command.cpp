#include <array>
#include <cerrno>
#include <csignal>
#include <vector>

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "policy/base/text.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/credentials/sources/table.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/watch.hpp"
#include "proxy/os/descriptor.hpp"
#include "proxy/os/file.hpp"

namespace penstock::credentials {
namespace {

constexpr std::size_t max_output_size = 64 * 1024;

/// What a child writes to one of its streams.
struct Output {
  Descriptor reader;
  Descriptor writer;
  std::string text;

  bool open() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return false;
    reader = Descriptor(ends[0]);
    writer = Descriptor(ends[1]);
    text.reserve(max_output_size + PIPE_BUF);  // Growing would leave an unwiped copy behind.
    return ::fcntl(reader.get(), F_SETFL, O_NONBLOCK) == 0;
  }
  bool overflowed() const { return text.size() > max_output_size; }
  void drain() {
    for (ssize_t count = 1; count > 0 && !overflowed();) {
      const std::size_t size = text.size();
      text.resize(size + PIPE_BUF);
      count = ::read(reader.get(), text.data() + size, PIPE_BUF);
      text.resize(size + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    }
  }
  /// `writer` stays open meanwhile, so the pipe never ends: the child's exit is what counts.
  net::Task<> fill() {
    net::Watch watch(reader.get());
    for (drain(); !overflowed(); drain()) co_await watch.readable();
  }
};

/// Leads a session of its own. Unless it was seen to exit, it is killed with all that it started.
class Child {
 public:
  explicit Child(pid_t id) : id_(id) {}
  Child(const Child&) = delete;
  ~Child() {
    if (exited_) return;
    ::kill(-id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
  }

  net::Task<Result<int>> exit_status() {
    const Descriptor handle(static_cast<int>(::syscall(SYS_pidfd_open, id_, 0)));
    if (!handle) co_return file_error("watch", "the command");
    net::Watch watch(handle.get());
    int status = 0;
    pid_t reaped = 0;
    while ((reaped = ::waitpid(id_, &status, WNOHANG)) == 0) co_await watch.readable();
    exited_ = true;
    if (reaped < 0) co_return file_error("wait for", "the command");
    co_return status;
  }

 private:
  pid_t id_;
  bool exited_ = false;
};

/// The proxy's own, without any variable that the log would mask.
std::vector<char*> harmless_environment(const Context& context) {
  std::vector<char*> kept;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    if (context.masked(*entry) == *entry) kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

class Command final : public TokenSource {
 public:
  // Found once, so that the file which `run` protects is the one that runs.
  explicit Command(const policy::CommandSource& settings) : settings_(settings), program_(find_program(settings)) {}

  bool is_per_subject() const override { return false; }

  Status check(Context& /*context*/) override {
    if (!program_.empty()) return {};
    return source_error(fmt::format("'{}' is not a program; give its path, and make it executable", name()));
  }

  net::Task<Result<Minted>> fetch(Context& context, const Subject& /*subject*/) override {
    Output out;
    Output errors;
    if (!out.open() || !errors.open()) co_return file_error("make", "a pipe");
    const Result<pid_t> id = spawn(context, out, errors);
    if (!id) co_return id.error();
    Child child(*id);

    net::Task<Result<int>> exiting = child.exit_status();
    net::Task<> filling_out = out.fill();
    net::Task<> filling_errors = errors.fill();
    net::Task<> timeout = net::sleep_for(settings_.timeout);
    co_await net::first_of(exiting, filling_out, filling_errors, timeout);
    out.drain();
    errors.drain();
    if (out.overflowed() || errors.overflowed()) co_return failure("printed more than 64 KiB");
    if (!exiting.done()) co_return failure("did not end within its 'timeout'");
    const Result<int> status = exiting.result();
    if (!status) co_return status.error();

    const Secret printed = seal(std::move(out.text));
    const Secret secret(trim(printed.reveal()));
    if (*status == 0 && secret.size() == 0) co_return failure("printed nothing");
    if (*status == 0) co_return Minted{secret, settings_.ttl};
    const std::string ending = WIFEXITED(*status) ? fmt::format("exited with status {}", WEXITSTATUS(*status))
                                                  : fmt::format("was ended by signal {}", WTERMSIG(*status));
    // A script that traces itself repeats its output on stderr.
    const bool may_quote = secret.size() == 0 || context.make_known("output", secret);
    const std::string_view said = may_quote ? trim(errors.text) : "";
    co_return failure(said.empty() ? ending : fmt::format("{}: {}", ending, said));
  }

 private:
  const std::string& name() const { return settings_.argv.front(); }
  Error failure(std::string_view what) const { return source_error(fmt::format("'{}' {}", name(), what)); }

  Result<pid_t> spawn(const Context& context, const Output& out, const Output& errors) const {
    std::vector<std::string> words = settings_.argv;
    std::vector<char*> argv(words.size() + 1);
    for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
    // A relative path starts with the directory that the child will already be in.
    const std::string program = program_.starts_with('/') ? program_ : program_.substr(settings_.directory.size());

    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    int error = ::posix_spawn_file_actions_adddup2(&actions, out.writer.get(), STDOUT_FILENO);
    if (error == 0) error = ::posix_spawn_file_actions_adddup2(&actions, errors.writer.get(), STDERR_FILENO);
    if (error == 0) error = ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (error == 0) error = ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (error == 0 && !settings_.directory.empty()) {
      error = ::posix_spawn_file_actions_addchdir_np(&actions, settings_.directory.c_str());
    }

    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);

    pid_t id = 0;
    if (error == 0) {
      error =
          ::posix_spawn(&id, program.c_str(), &actions, &attributes, argv.data(), harmless_environment(context).data());
    }
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    if (error != 0) return failure("cannot be started: " + describe_errno(error));
    return id;
  }

  const policy::CommandSource& settings_;
  std::string program_;
};

}  // namespace

std::unique_ptr<TokenSource> make_source(const policy::CommandSource& settings) {
  return std::make_unique<Command>(settings);
}

}  // namespace penstock::credentials
