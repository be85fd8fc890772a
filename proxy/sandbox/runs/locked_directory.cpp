#include "proxy/sandbox/runs/locked_directory.hpp"

#include <cerrno>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "proxy/os/file.hpp"

namespace penstock::sandbox {
namespace {

Descriptor open_to_lock(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

bool remove_at(int parent, const std::string& name) {
  if (::unlinkat(parent, name.c_str(), 0) == 0 || errno == ENOENT) return true;
  if (errno != EISDIR || ::fchmodat(parent, name.c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW) != 0) return false;
  const Descriptor directory(::openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!directory) return false;
  for (const std::string& inner : names_in(fmt::format("/proc/self/fd/{}", directory.get()))) {
    if (!remove_at(directory.get(), inner)) return false;
  }
  return ::unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0;
}

}  // namespace

Descriptor try_lock(const std::string& path) {
  Descriptor file = open_to_lock(path);
  struct stat status{};
  const bool is_ours = file && ::flock(file.get(), LOCK_EX | LOCK_NB) == 0 && ::fstat(file.get(), &status) == 0;
  // The last holder may have removed it.
  return is_ours && status.st_nlink > 0 ? std::move(file) : Descriptor();
}

bool is_locked(const std::string& path) {
  const Descriptor file = open_to_lock(path);
  return file && ::flock(file.get(), LOCK_SH | LOCK_NB) != 0;
}

Status remove_tree(const std::string& path) {
  return remove_at(AT_FDCWD, path) ? Status() : file_error("remove", path);
}

}  // namespace penstock::sandbox
