#include "proxy/server/settings/file_watch.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proxy/os/file.hpp"

namespace penstock::server {

FileWatch::FileWatch(const Clock& clock) : clock_(clock), events_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

FileWatch::Version FileWatch::version_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return {{static_cast<std::int64_t>(status.st_dev), static_cast<std::int64_t>(status.st_ino), status.st_size,
           status.st_ctim.tv_sec, status.st_ctim.tv_nsec}};
}

void FileWatch::note_read(const std::string& path, const Version& version) {
  File& file = files_[path];
  file.read = file.seen = version;
  follow(path, file);
}

void FileWatch::keep_only(const std::set<std::string>& paths) {
  for (auto each = files_.begin(); each != files_.end();) {
    const auto current = each++;
    if (paths.contains(current->first)) continue;
    const File file = std::move(files_.extract(current).mapped());
    release(file.own_watch);
    release(file.directory_watch);
  }
}

void FileWatch::release(int watch) {
  const auto uses_it = [watch](const auto& each) {
    return each.second.own_watch == watch || each.second.directory_watch == watch;
  };
  if (watch >= 0 && std::ranges::none_of(files_, uses_it)) ::inotify_rm_watch(events_.get(), watch);
}

void FileWatch::watch(int& slot, const std::string& path) {
  const int added = ::inotify_add_watch(events_.get(), path.c_str(), IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_TO);
  if (const int old = std::exchange(slot, added); old != added) release(old);
}

// The directory tells of a file that is made anew, and the file of writes that come through another mount.
void FileWatch::follow(const std::string& path, File& file) {
  const std::string real = version_of(path) ? real_path(path) : "";
  if (real.empty()) return;
  const std::size_t start = real.rfind('/') + 1;
  file.name = real.substr(start);
  watch(file.directory_watch, real.substr(0, start));
  watch(file.own_watch, real);
}

void FileWatch::take_events() {
  std::array<char, 4096> bytes{};
  for (ssize_t size = 0; (size = ::read(events_.get(), bytes.data(), bytes.size())) > 0;) {
    inotify_event event{};
    for (const char* at = bytes.data(); at < bytes.data() + size; at += sizeof event + event.len) {
      std::memcpy(&event, at, sizeof event);
      for (auto& [path, file] : files_) {
        if (event.len != 0 ? event.wd != file.directory_watch || file.name != at + sizeof event
                           : event.wd != file.own_watch)
          continue;
        if ((event.mask & IN_MODIFY) != 0) file.written_at = clock_.now();
        if ((event.mask & (IN_CLOSE_WRITE | IN_MOVED_TO)) != 0) file.written_at.reset();
      }
    }
  }
}

std::set<std::string> FileWatch::settled_changes() {
  std::set<std::string> changed;
  for (auto& [path, file] : files_) {
    const Version now = version_of(path);
    if (std::exchange(file.seen, now) != now) {
      follow(path, file);
    } else if (now != file.read) {
      changed.insert(path);
    }
  }
  take_events();
  std::erase_if(changed, [this](const std::string& path) { return has_writer(files_.at(path)); });
  return changed;
}

bool FileWatch::is_whole(const std::string& path, const Version& version) {
  take_events();
  File& file = files_[path];
  follow(path, file);
  return !has_writer(file) && version_of(path) == version;
}

}  // namespace penstock::server
