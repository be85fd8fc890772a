#include "proxy/credentials/logins/lock.hpp"

#include <cerrno>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "proxy/net/deadline.hpp"
#include "proxy/os/file.hpp"

namespace penstock::credentials {
namespace {

using namespace std::chrono_literals;

constexpr Duration patience = 10s;
constexpr Duration retry = 50ms;
constexpr Duration heartbeat = 2s;
constexpr Duration abandoned_after = 60s;  // As Claude Code judges.

}  // namespace

net::Task<Status> LoginLock::take(const std::vector<LockName>& names) {
  const Instant last_try = clock_.now() + patience;
  for (std::size_t next = 0; next < names.size();) {
    const LockName& name = names[next];
    const Result<bool> taken = name.kind == LockName::Kind::file ? try_file(name.path) : try_directory(name.path);
    if (!taken) co_return taken.error();
    next = *taken ? next + 1 : 0;
    if (*taken) continue;
    release();
    if (clock_.now() >= last_try) {
      co_return Error{Reason::credential_unavailable, fmt::format("another program holds the lock {}", name.path)};
    }
    co_await net::sleep_for(retry);
  }
  co_return Status();
}

net::Task<> LoginLock::show_life() {
  for (;;) {
    co_await net::sleep_for(heartbeat);
    for (const std::string& path : directories_) ::utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
  }
}

Result<bool> LoginLock::try_file(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!file) return file_error("open", path);
  if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return false;
    return file_error("lock", path);
  }
  files_.push_back(std::move(file));
  return true;
}

Result<bool> LoginLock::try_directory(const std::string& path) {
  if (::mkdir(path.c_str(), 0700) == 0) {
    directories_.push_back(path);
    return true;
  }
  if (errno != EEXIST) return file_error("make the lock", path);
  struct stat status{};
  if (::lstat(path.c_str(), &status) == 0 &&
      clock_.wall_time() - WallTime(std::chrono::seconds(status.st_mtime)) > abandoned_after) {
    ::rmdir(path.c_str());
  }
  return false;
}

void LoginLock::release() {
  for (; !directories_.empty(); directories_.pop_back()) ::rmdir(directories_.back().c_str());
  files_.clear();
}

}  // namespace penstock::credentials
