#include "proxy/server/handover/process.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include <fcntl.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"
#include "proxy/os/poll_now.hpp"
#include "proxy/os/process.hpp"

namespace penstock::server::handover {
namespace {

/// Calls `spawn`, which gives a pid or minus an errno value, in a child that then exits. The new process so passes to
/// the service manager. systemd does not wait for a main process that is another's child, and may kill it in mid-drain.
pid_t spawn_orphan(const std::function<pid_t()>& spawn) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return -errno;
  const Descriptor reading(ends[0]), writing(ends[1]);
  const pid_t parent = ::fork();
  if (parent < 0) return -errno;
  pid_t outcome = -ECHILD;
  if (parent == 0) {
    outcome = spawn();
    ::_exit(::write(writing.get(), &outcome, sizeof outcome) < 0 ? 1 : 0);
  }
  TEMP_FAILURE_RETRY(::waitpid(parent, nullptr, 0));
  return ::read(reading.get(), &outcome, sizeof outcome) < 0 ? -ECHILD : outcome;
}

}  // namespace

Successor::Successor(pid_t id) : id_(id), handle_(static_cast<int>(::syscall(SYS_pidfd_open, id, 0))) {}

bool Successor::has_ended() const { return handle_ ? poll_now(handle_.get(), POLLIN) != 0 : ::kill(id_, 0) != 0; }

Result<Successor> start_successor() {
  constexpr std::string_view flag = "--take-over";
  const Result<std::string> line = read_file("/proc/self/cmdline", std::size_t{1} << 20U);
  if (!line) return line.error();
  std::vector<std::string> words;
  for (std::string_view rest = *line; !rest.empty();) words.emplace_back(take_until(rest, '\0'));
  if (std::ranges::find(words, flag) == words.end()) words.emplace_back(flag);
  // /proc/self/exe would lead to the old file, and argv[0] may be anything.
  const auto* path = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));  // NOLINT(performance-no-int-to-ptr)

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  // Meant for every process of the service, either would end one that has yet to handle it.
  sigset_t blocked;
  ::sigemptyset(&blocked);
  for (const int signal : {SIGHUP, SIGUSR2}) ::sigaddset(&blocked, signal);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &blocked);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const std::vector<char*> arguments = pointers_to(words);
  const pid_t started = spawn_orphan([&] {
    pid_t id = 0;
    const int failure = ::posix_spawn(&id, path, &actions, &attributes, arguments.data(), environ);
    return failure == 0 ? id : -failure;
  });
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (started > 0) return Successor(started);
  errno = -started;
  return file_error("run", path);
}

void notify_service_manager(std::string_view lines) {
  const char* const named = std::getenv("NOTIFY_SOCKET");
  const std::string_view path = named != nullptr ? named : "";
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) return;
  path.copy(address.sun_path, path.size());
  if (path.front() == '@') address.sun_path[0] = '\0';
  const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  TEMP_FAILURE_RETRY(::sendto(socket.get(), lines.data(), lines.size(), MSG_NOSIGNAL,
                              reinterpret_cast<const sockaddr*>(&address),
                              static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size())));
}

}  // namespace penstock::server::handover
