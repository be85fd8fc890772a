#include "proxy/sandbox/mounts/guard.hpp"

#include <filesystem>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "policy/base/clock.hpp"
#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/mounts/mount_calls.hpp"
#include "proxy/sandbox/signals.hpp"

namespace penstock::sandbox {
namespace {

constexpr int max_socket_depth = 3;  // /run/user/1000/podman/podman.sock
constexpr std::size_t max_socket_table = std::size_t{64} << 20;

}  // namespace

// Directories are watched with dnotify, which raises SIGIO. Closing an inotify descriptor would add 10 ms to each run.
Guard::Guard(Mounter mounter, Descriptor host_sockets, std::string project, Report report)
    : mounter_(std::move(mounter)),
      host_sockets_(std::move(host_sockets)),
      project_(std::move(project)),
      report_(std::move(report)) {
  const sigset_t changes = signal_set({SIGIO});
  ::sigprocmask(SIG_BLOCK, &changes, nullptr);
  events_ = Descriptor(::signalfd(-1, &changes, SFD_CLOEXEC));
  // These include sockets of other network namespaces, such as an engine's that was mounted into a container.
  if (mounter_.view().is_visible("/run")) hide_sockets_beneath("/run", max_socket_depth);
}

Status Guard::check() {
  take_pending(SIGIO);
  // Covers first, since every moment counts for them.
  if (Status restored = mounter_.restore(); !restored) return restored;
  remove_forbidden_files();
  const std::size_t known = mounter_.view().places().size();
  const bool watches_more = watch_directories();
  hide_bound_sockets();
  protect_new_settings();
  if (Status hidden = hide_new_documents(); !hidden) return hidden;
  return watches_more || mounter_.view().places().size() != known ? mounter_.restore() : Status();
}

// A directory that was replaced is another directory, so each is compared with the one that is watched.
bool Guard::watch_directories() {
  const View& view = mounter_.view();
  std::set<std::string> directories = view.homes;
  const auto add_way_to = [&](std::string path) {
    while (path != "/" && view.deciding(path = parent_of(path)).second.is_live()) directories.insert(path);
  };
  for (const auto& [path, place] : view.places()) {
    if (place.access != Access::writable) add_way_to(path);
  }
  std::ranges::for_each(view.forbidden, add_way_to);
  if (!project_.empty()) directories.insert(project_);

  bool watches_more = false;
  for (const std::string& path : directories) {
    struct stat now{}, held{};
    Descriptor& watch = watched_[path];
    const std::string real = Stage::host_path(path);
    if (::lstat(real.c_str(), &now) != 0 || (::fstat(watch.get(), &held) == 0 && held.st_ino == now.st_ino)) continue;
    watch = Descriptor(::open(real.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    watches_more = ::fcntl(watch.get(), F_NOTIFY, DN_CREATE | DN_MULTISHOT) == 0 || watches_more;
  }
  return watches_more;
}

void Guard::hide_socket(const std::string& path) {
  View& view = mounter_.view();
  // Resolved in the command's own root, since only what the command can reach matters.
  const std::string real = real_path(path);
  if (S_ISSOCK(mode_of(real)) && view.deciding(real).second.is_live()) {
    view.places().try_emplace(real, Place{Access::hidden});
  }
}

void Guard::hide_sockets_beneath(const std::string& directory, int depth) {
  std::error_code error, ignored;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->is_symlink(ignored)) continue;
    if (entry->is_socket(ignored)) hide_socket(entry->path());
    // Disks and remote file systems are mounted at these.
    const bool is_slow = entry->path() == "/run/media" || entry->path().filename() == "gvfs";
    if (depth > 0 && !is_slow && entry->is_directory(ignored)) hide_sockets_beneath(entry->path(), depth - 1);
  }
}

void Guard::hide_bound_sockets() {
  constexpr int columns_before_path = 7;
  ::lseek(host_sockets_.get(), 0, SEEK_SET);
  const auto table = read_rest(host_sockets_, "/proc/net/unix", max_socket_table);
  std::set<std::string_view> paths;
  for (std::string_view rest = table ? std::string_view(*table) : ""; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    for (int column = 0; column < columns_before_path; ++column) take_until(line = trim(line), ' ');
    if (!line.empty() && !line.starts_with('@')) paths.insert(line);
  }
  for (const std::string_view path : paths) {
    hide_socket(path.starts_with('/') ? std::string(path) : fmt::format("{}/{}", project_, path));
  }
}

Status Guard::hide_new_documents() {
  View& view = mounter_.view();
  for (const std::string& home : view.homes) {
    // What appears in a writable home may be the command's own work.
    if (view.is_writable(home)) continue;
    for (const std::string& name : names_in(Stage::host_path(home))) {
      const std::string path = child_of(home, name);
      if (name.starts_with('.') || view.places().contains(path)) continue;
      if (Status covered = mounter_.hide_now(path); !covered) return covered;
    }
  }
  return {};
}

// Nothing tells who made one. Its maker is given a moment to finish, so that the command can create it too.
void Guard::protect_new_settings() {
  View& view = mounter_.view();
  std::erase_if(view.awaited, [&](const std::string& path) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) return false;
    const WallTime changed(std::chrono::seconds(status.st_ctim.tv_sec) +
                           std::chrono::nanoseconds(status.st_ctim.tv_nsec));
    if (system_clock().wall_time() - changed < interval || is_blank(path)) return false;
    view.set(path, {Access::read_only});
    return true;
  });
}

void Guard::remove_forbidden_files() {
  for (const std::string& path : mounter_.view().forbidden) {
    const Descriptor directory = open_in(mounter_.root(), parent_of(path));
    if (::unlinkat(directory.get(), name_of(path).c_str(), 0) != 0) continue;
    report_(fmt::format("removed {}, which would have made git run another directory's hooks", path));
  }
}

}  // namespace penstock::sandbox
