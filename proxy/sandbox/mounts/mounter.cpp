#include "proxy/sandbox/mounts/mounter.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <optional>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "proxy/os/file.hpp"
#include "proxy/sandbox/mounts/mount_calls.hpp"

namespace penstock::sandbox {
namespace {

constexpr std::uint64_t read_only = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID;
constexpr long max_rebuilt_depth = 2;  // As far as ~/.local/share.

const std::string& source_of(const View::Entry& entry) {
  return entry.second.is_live() && !entry.second.text.empty() ? entry.second.text : entry.first;
}

std::string relative_to(const std::string& directory, const std::string& path) {
  return directory == "/" ? path : path.substr(directory.size());
}

// Root outside is root to the kernel's own files, which ask only for uid 0 and not for a capability.
bool owns_the_kernel(const Descriptor& proc) {
  struct stat status{};
  return ::fstatat(proc.get(), "sys/kernel", &status, 0) == 0 && status.st_uid == 0 && ::geteuid() == 0;
}

}  // namespace

Result<Mounter> Mounter::mount(View view, std::string layer) {
  constexpr unsigned inert = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC;
  const Descriptor proc = make_file_system("proc", {}, inert | MOUNT_ATTR_NODEV);
  if (!proc) {
    const bool lacks_call = errno == ENOSYS;
    Error error = file_error("mount", "/proc");
    error.message += lacks_call ? "; `run` needs Linux 5.12, and no sandbox around it that refuses fsopen"
                                : "; a container must leave /proc unmasked (--security-opt systempaths=unconfined)";
    return error;
  }
  const Descriptor terminals = make_file_system("devpts", {{"mode", "620"}, {"ptmxmode", "666"}}, inert);
  const Descriptor old_root(::open("/", O_PATH | O_CLOEXEC));
  Result<Stage> stage = Stage::set_up(std::move(layer));
  if (!stage) return stage.error();
  Mounter mounter(std::move(view), std::move(*stage));

  const mode_t user_mask = ::umask(0);
  mounter.root_ = copy_tree(mounter.stage_.host(), mounter.view_.is_writable("/") ? 0 : read_only | MOUNT_ATTR_NODEV);
  if (!attach(mounter.root_, old_root)) return file_error("mount", "/");
  // A place that is added on the way sorts after the one that adds it.
  for (const View::Entry& entry : mounter.view_.places()) {
    if (entry.first == "/" || !mounter.needs_mount(entry)) continue;
    if (Status mounted = mounter.mount_place(entry); !mounted) return mounted.error();
  }
  ::umask(user_mask);
  if (Status mounted = mounter.mount_kernel_files(proc, terminals); !mounted) return mounted.error();
  if (Status pinned = mounter.pin(); !pinned) return pinned.error();

  // What `restore` mounts later must reach nested namespaces too.
  const Descriptor workshop(::open(".", O_PATH | O_CLOEXEC));
  const bool is_entered = change_tree(mounter.stage_.host(), 0, MS_SHARED) &&
                          change_tree(mounter.root_, 0, MS_SHARED) && ::fchdir(mounter.root_.get()) == 0 &&
                          ::chroot(".") == 0 && ::fchdir(workshop.get()) == 0;
  if (!is_entered) return file_error("enter", "the sandbox's root");
  return mounter;
}

const View::Entry& Mounter::holder_of(const std::string& path) const {
  const View::Entry& above = view_.enclosing(path);
  return above.first == "/" || needs_mount(above) ? above : holder_of(above.first);
}

// The rest are plain entries in their holder's skeleton, or whiteouts.
bool Mounter::needs_mount(const View::Entry& entry) const {
  const auto& [path, place] = entry;
  if (place.shows_real_files() || place.access == Access::temporary || place.access == Access::diverted) return true;
  if (place.access == Access::link) return false;
  const Place& holder = holder_of(path).second;
  if (holder.is_live()) return true;
  if (place.access != Access::hidden) return place.access == Access::replaced && holder.is_overlay();
  // A whiteout would not hide a copy that an earlier run left in the layer.
  return place.rank >= Rank::user && view_.enclosing(path).second.is_overlay() && real_mode(entry) != 0;
}

mode_t Mounter::real_mode(const View::Entry& entry) const { return mode_of(Stage::host_path(source_of(entry))); }

Status Mounter::mount_place(const View::Entry& entry) {
  const Descriptor target = open_target(entry);
  // What is gone, or lies in a directory that is closed to the user, needs no cover.
  const bool is_gone = !target && (errno == ENOENT || errno == EACCES || errno == ENOTDIR);
  if (is_gone || attach(make_mount(entry), target) || errno == ENOENT) return {};
  return file_error(entry.second.access == Access::hidden ? "hide" : "mount", entry.first);
}

// An earlier command may have left a file or a link in the layer where a mount point must now be.
Descriptor Mounter::open_target(const View::Entry& entry) {
  const std::string& path = entry.first;
  const auto& [holder, holder_place] = holder_of(path);
  if (holder_place.access != Access::copy_on_write) return open_in(root_, path);
  const bool is_directory = entry.second.access == Access::temporary || S_ISDIR(real_mode(entry));
  Descriptor reached = open_in(root_, holder);
  for (std::size_t end = holder.size(); reached && end != std::string::npos;) {
    const std::size_t start = end + 1;
    end = path.find('/', start);
    const std::string name = path.substr(start, end - start);
    const bool needs_directory = is_directory || end != std::string::npos;
    Descriptor next = open_in(reached, name);
    if (!next || S_ISDIR(mode_of(next)) != needs_directory) {
      ::renameat(reached.get(), name.c_str(), reached.get(), (name + ".displaced").c_str());
      needs_directory ? ::mkdirat(reached.get(), name.c_str(), 0700)
                      : ::mknodat(reached.get(), name.c_str(), S_IFREG, 0);
      next = open_in(reached, name);
    }
    reached = std::move(next);
  }
  return reached;
}

Descriptor Mounter::make_mount(const View::Entry& entry) {
  const auto& [path, place] = entry;
  switch (place.access) {
    case Access::writable:
      return copy_tree(open_in(stage_.host(), source_of(entry)));
    case Access::read_only:
      return copy_tree(open_in(stage_.host(), source_of(entry)),
                       read_only | (S_ISDIR(real_mode(entry)) ? MOUNT_ATTR_NODEV : 0));
    case Access::sealed:
    case Access::copy_on_write:
      if (Descriptor overlay = make_overlay(path)) return overlay;
      return make_without_overlay(path);
    case Access::temporary:
      return Stage::bind(make_skeleton(path, real_mode(entry) | S_IRWXU), true);
    case Access::hidden:
      return S_ISDIR(real_mode(entry)) ? Stage::bind(make_skeleton(path, 0555), false) : stage_.new_file(S_IFREG, "");
    case Access::edited:
    case Access::replaced:
      return stage_.new_file(S_IFREG | 0444, place.text);
    case Access::link:
    case Access::diverted:
      return stage_.new_file(S_IFLNK, place.text);
  }
  return {};
}

// A directory with the mount points, links and files that the places beneath `path` need. Empty if it cannot be made.
std::string Mounter::make_skeleton(const std::string& path, mode_t mode) {
  std::string skeleton = stage_.new_directory(mode);
  for (const std::string& inner : view_.beneath(path)) {
    const View::Entry& entry = *view_.places().find(inner);
    const Place& place = entry.second;
    if (holder_of(inner).first != path) continue;
    const bool is_mounted = needs_mount(entry);
    if (place.access == Access::hidden && !is_mounted) continue;
    const bool is_directory = is_mounted && (place.access == Access::temporary || S_ISDIR(real_mode(entry)));
    const mode_t type = place.access == Access::link ? S_IFLNK : is_directory ? S_IFDIR | 0700 : S_IFREG | 0600;
    if (!Stage::add_entry(skeleton, path, relative_to(path, inner), type, is_mounted ? "" : place.text)) return {};
  }
  return skeleton;
}

// A whiteout hides a name, so it holds whatever file later takes that name outside.
std::string Mounter::make_whiteouts(const std::string& path) {
  std::string whiteouts = stage_.new_directory(0700);
  std::optional<std::string> last;
  for (std::string inner : view_.beneath(path)) {
    const Place& place = view_.places().at(inner);
    if ((last && is_within(inner, *last)) || view_.enclosing(inner).first != path ||
        (place.shows_real_files() && place.text.empty()))
      continue;
    // Hiding ~/.cargo/credentials must not conjure up ~/.cargo.
    while (parent_of(inner) != path && mode_of(Stage::host_path(parent_of(inner))) == 0) inner = parent_of(inner);
    if (!Stage::add_entry(whiteouts, path, relative_to(path, inner), S_IFCHR)) return {};
    last = std::move(inner);
  }
  return whiteouts;
}

Descriptor Mounter::make_overlay(const std::string& path) {
  const std::string real = Stage::host_path(path);
  if (!open_in(stage_.host(), path)) return {};
  const std::vector layers{make_skeleton(path, mode_of(real)), make_whiteouts(path), real};
  const bool is_sealed = view_.places().at(path).access == Access::sealed;
  return is_sealed ? Stage::read_only_overlay(layers) : stage_.writable_overlay(layers, path);
}

// The kernel makes no overlay of a directory that has mounts beneath it, nor on some file systems. Such a directory is
// rebuilt from its entries, each in a place of its own, or else shown read-only.
Descriptor Mounter::make_without_overlay(const std::string& path) {
  Place& place = view_.places().at(path);
  const bool is_sealed = place.access == Access::sealed;
  const auto holds_hidden = [&](const std::string& directory) {
    return std::ranges::any_of(view_.beneath(directory), [&](const std::string& inner) {
      const Access access = view_.places().at(inner).access;
      return (access == Access::hidden || access == Access::edited) && view_.enclosing(inner).first == path;
    });
  };
  const auto depth = std::ranges::count_if(rebuilt_, [&](const std::string& outer) { return is_within(path, outer); });
  if (!holds_hidden(path) && (is_sealed || depth > max_rebuilt_depth)) {
    place.access = Access::read_only;
    return make_mount(*view_.places().find(path));
  }

  View::Places entries;
  for (const std::string& name : names_in(Stage::host_path(path))) {
    const std::string inner = child_of(path, name);
    const mode_t mode = mode_of(Stage::host_path(inner));
    std::error_code ignored;
    if (S_ISLNK(mode))
      entries[inner] = {Access::link, place.rank, std::filesystem::read_symlink(Stage::host_path(inner), ignored)};
    if (S_ISREG(mode)) entries[inner] = {Access::read_only};
    if (S_ISDIR(mode)) entries[inner] = {is_sealed && !holds_hidden(inner) ? Access::read_only : place.access};
  }
  view_.places().merge(entries);
  const std::string skeleton = make_skeleton(path, mode_of(Stage::host_path(path)) | S_IRWXU);
  if (is_sealed) return Stage::bind(skeleton, false);
  rebuilt_.insert(path);
  if (Descriptor overlay = stage_.writable_overlay({skeleton}, path)) return overlay;
  return Stage::bind(skeleton, true);
}

Status Mounter::pin() {
  std::set<std::string> paths;
  const auto add_way_to = [&](std::string path) {
    for (; path != "/"; path = parent_of(path)) {
      if (view_.is_writable(parent_of(path))) paths.insert(path);
    }
  };
  for (const auto& [path, place] : view_.places()) {
    if (view_.enclosing(path).second.access == Access::writable) add_way_to(path);
  }
  std::ranges::for_each(view_.pinned_links, add_way_to);
  for (const std::string& path : paths) {
    const Descriptor file = open_in(stage_.host(), path);
    if (file && !is_mount_root(file) && !attach(copy_tree(file), file) && errno != ENOENT)
      return file_error("pin", path);
    // A later pin beneath this one must reach nested namespaces.
    if (S_ISDIR(mode_of(file))) change_tree(open_in(stage_.host(), path), 0, MS_SHARED);
  }
  return {};
}

Status Mounter::mount_kernel_files(const Descriptor& proc, const Descriptor& terminals) {
  if (!view_.is_visible("/dev/pts") && !attach(terminals, open_in(root_, "/dev/pts")))
    return file_error("mount", "/dev/pts");
  if (!attach(proc, open_in(root_, "/proc"))) return file_error("mount", "/proc");
  if (const Descriptor keys = open_in(proc, "/keys"); keys && !attach(stage_.new_file(S_IFREG, ""), keys)) {
    return file_error("hide", "/proc/keys");
  }
  if (!owns_the_kernel(proc)) return {};

  // A nested sandbox may mount a fresh /proc or /sys only as writable as a whole one that its namespace has already.
  // No such rule holds for cgroups.
  const Descriptor limit(::openat(proc.get(), "sys/user/max_cgroup_namespaces", O_WRONLY | O_CLOEXEC));
  if (!limit || !write_all(limit, "0") || !change_tree(stage_.host(), MOUNT_ATTR_RDONLY)) {
    return file_error("protect", "the kernel's files");
  }
  for (const char* path :
       {"/sys", "/sysrq-trigger", "/irq", "/bus", "/fs", "/acpi", "/scsi", "/driver", "/dynamic_debug"}) {
    const Descriptor part = open_in(proc, path);
    if (part && !attach(copy_tree(part, read_only), part)) return file_error("protect", std::string("/proc") + path);
  }
  return {};
}

Status Mounter::restore() {
  for (const View::Entry& entry : view_.places()) {
    const auto& [path, place] = entry;
    if (path == "/" || place.access == Access::writable || !holder_of(path).second.is_live() || !needs_mount(entry))
      continue;
    const Descriptor target = open_in(root_, path);
    if (!target || is_mount_root(target)) continue;
    if (Status mounted = mount_place(entry); !mounted) return mounted;
  }
  return pin();
}

Status Mounter::hide_now(const std::string& path) {
  const Descriptor target = open_in(root_, path);
  view_.set(path, {Access::hidden});
  const Descriptor cover =
      S_ISDIR(mode_of(target)) ? Stage::bind(stage_.new_directory(0555), false) : stage_.new_file(S_IFREG, "");
  return !target || attach(cover, target) || errno == ENOENT ? Status() : file_error("hide", path);
}

std::vector<std::string> Mounter::shortfalls() const {
  std::vector<std::string> lines;
  if (!rebuilt_.empty()) {
    lines.push_back(
        fmt::format("the files directly in {} are read-only in the sandbox, since it cannot be one overlay here; the "
                    "usual cause is a mount beneath it",
                    *rebuilt_.begin()));
  }
  if (stage_.has_lost_writes()) {
    lines.emplace_back(
        "no layer can be kept in the state directory here, so writes to the home last only for this run");
  }
  return lines;
}

}  // namespace penstock::sandbox
