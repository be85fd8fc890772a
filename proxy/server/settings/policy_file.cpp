#include "proxy/server/settings/policy_file.hpp"

#include <climits>
#include <cstdlib>
#include <cstring>

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/load/amend/policy_edit.hpp"
#include "policy/load/chosen_file.hpp"
#include "policy/load/load.hpp"

namespace penstock::server {

PolicyFile::PolicyFile(std::string path, const Clock& clock)
    : path_(std::move(path)), clock_(clock), events_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  has_writer();
  loaded_ = seen_ = version();
}

std::optional<PolicyFile::Version> PolicyFile::version() const {
  struct stat status{};
  if (path_ == policy::built_in_file || ::stat(path_.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return Version{static_cast<std::int64_t>(status.st_dev), static_cast<std::int64_t>(status.st_ino), status.st_size,
                 status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

void PolicyFile::watch(int& slot, const std::string& path) {
  const int added = ::inotify_add_watch(events_.get(), path.c_str(), IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_TO);
  if (const int old = std::exchange(slot, added); old != added && old >= 0) ::inotify_rm_watch(events_.get(), old);
}

bool PolicyFile::has_writer() {
  std::array<char, 4096> bytes{};
  for (ssize_t size = 0; (size = ::read(events_.get(), bytes.data(), bytes.size())) > 0;) {
    inotify_event event{};
    for (const char* at = bytes.data(); at < bytes.data() + size; at += sizeof event + event.len) {
      std::memcpy(&event, at, sizeof event);
      if (event.len != 0 ? name_ != at + sizeof event : event.wd != file_watch_) continue;
      if ((event.mask & IN_MODIFY) != 0) written_at_ = clock_.now();
      if ((event.mask & (IN_CLOSE_WRITE | IN_MOVED_TO)) != 0) written_at_.reset();
    }
  }
  // The directory tells of a file that is made anew, and the file of writes that come through another mount.
  if (std::array<char, PATH_MAX> real{}; version() && ::realpath(path_.c_str(), real.data()) != nullptr) {
    const std::string whole = real.data();
    const std::size_t start = whole.rfind('/') + 1;
    name_ = whole.substr(start);
    watch(directory_watch_, whole.substr(0, start));
    watch(file_watch_, whole);
  }
  return written_at_ && clock_.now() - *written_at_ < longest_write;
}

bool PolicyFile::has_settled_change() {
  const std::optional<Version> now = version();
  const bool is_steady = std::exchange(seen_, now) == now;
  return !has_writer() && is_steady && now && now != loaded_;
}

Result<policy::Policy> PolicyFile::load() {
  const std::optional<Version> before = version();
  if (!before) return Error{Reason::bad_configuration, path_ + " is missing or is not a regular file"};
  Result<policy::Policy> policy = policy::load_file(path_);
  if (has_writer() || version() != before) {
    return Error{Reason::bad_configuration, path_ + " is being written; it will be loaded when that is done"};
  }
  loaded_ = before;
  return policy;
}

Result<std::string> PolicyFile::save_rule(std::string_view tool, const std::string& rule,
                                          std::string_view agent_preset) const {
  const policy::Machine machine = policy::this_machine();
  const std::optional<std::string> path = path_ == policy::built_in_file ? policy::chosen_file({}, machine) : path_;
  if (!path) return policy::create_user_policy(agent_preset, tool, rule, machine);
  const Status saved = policy::save_rule(*path, tool, rule, machine);
  return saved ? Result<std::string>(*path) : saved.error();
}

}  // namespace penstock::server
