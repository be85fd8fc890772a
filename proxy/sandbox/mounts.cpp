#include "proxy/sandbox/mounts.hpp"

#include <array>
#include <cerrno>
#include <climits>
#include <map>
#include <ranges>

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "policy/types/descriptor.hpp"
#include "policy/types/file.hpp"

namespace penstock::sandbox {
namespace {

// What the mounts are made from is kept on a tmpfs over the host's /proc, which the sandbox's own then covers.
constexpr const char* stage = "/proc";
constexpr const char* closed_file = "/proc/closed";
constexpr const char* empty_directory = "/proc/empty";
constexpr const char* second_root = "/proc/root";

Descriptor copy_tree(const std::string& path) {
  return Descriptor(::open_tree(AT_FDCWD, path.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE));
}

bool set_read_only(int tree, const char* path) {
  mount_attr change{.attr_set = MOUNT_ATTR_RDONLY};
  return ::mount_setattr(tree, path, AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) == 0;
}

// A link at the target is covered, not followed.
bool attach(const Descriptor& tree, const std::string& target) {
  return tree && ::move_mount(tree.get(), "", AT_FDCWD, target.c_str(), MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

bool bind_read_only(const std::string& source, const std::string& target) {
  const Descriptor tree = copy_tree(source);
  return tree && set_read_only(tree.get(), "") && attach(tree, target);
}

// What is gone, or lies in a directory that is covered or closed, needs no cover.
bool cover(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return errno == ENOENT || errno == EACCES;
  return bind_read_only(S_ISDIR(status.st_mode) ? empty_directory : closed_file, path) || errno == ENOENT;
}

Status set_stage() {
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) return file_error("detach", "the mounts");
  const Descriptor root = copy_tree("/");
  const bool is_set = root && ::mount("tmpfs", stage, "tmpfs", MS_NOSUID | MS_NODEV, "mode=700") == 0 &&
                      ::mkdir(empty_directory, 0555) == 0 && ::mknod(closed_file, S_IFREG, 0) == 0 &&
                      ::mkdir(second_root, 0700) == 0 && attach(root, second_root);
  return is_set ? Status() : file_error("mount", "a tmpfs");
}

// The kernel will not rename or remove what is a mount point anywhere in the namespace. Mounting in a second copy of
// the tree, which the command never sees, pins a path without making renames and links across it fail.
Status pin(const Layout& layout) {
  for (const std::string& path : std::views::reverse(layout.pinned)) {
    if (!cover(second_root + path)) return file_error("pin", path);
  }
  return {};
}

Status replace_files(const Layout& layout) {
  int count = 0;
  for (const auto& [content, paths] : layout.replacements) {
    const std::string source = stage + ('/' + std::to_string(++count));
    if (Status written = replace_file(source, content, 0444); !written) return written;
    for (const std::string& path : paths) {
      if (!bind_read_only(source, path)) return file_error("mount over", path);
    }
  }
  return {};
}

Status set_access(const Layout& layout) {
  // All are copied before any changes, and attached parents first.
  std::map<std::string, Descriptor> trees;
  for (const auto* paths : {&layout.read_only, &layout.writable}) {
    for (const std::string& path : *paths) trees[path] = copy_tree(path);
  }
  for (const auto& [path, tree] : trees) {
    const bool is_writable = layout.writable.contains(path);
    // A process does not see a mount over its own root.
    const bool is_set = path == "/" ? is_writable || set_read_only(AT_FDCWD, "/")
                                    : (is_writable || set_read_only(tree.get(), "")) && attach(tree, path);
    if (!is_set) return file_error("mount", path);
  }
  return {};
}

Status hide(const Layout& layout) {
  for (const std::string& path : layout.hidden) {
    if (path == "/") return Error{Reason::bad_configuration, "cannot hide /; name the paths beneath it"};
    if (!cover(path)) return file_error("hide", path);
  }
  return {};
}

Status mount_proc() {
  const Descriptor closed = copy_tree(closed_file);
  if (::mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0) {
    Error error = file_error("mount", "/proc");
    error.message += "; a container must leave /proc unmasked (--security-opt systempaths=unconfined)";
    return error;
  }
  if (!set_read_only(closed.get(), "") || (!attach(closed, "/proc/keys") && errno != ENOENT)) {
    return file_error("hide", "/proc/keys");
  }
  const Descriptor limit(::open("/proc/sys/user/max_mnt_namespaces", O_WRONLY | O_CLOEXEC));
  // These ask only for uid 0, not for a capability.
  for (const char* path : {"/proc/sys", "/proc/sysrq-trigger"}) {
    if (::geteuid() == 0 && !bind_read_only(path, path) && errno != ENOENT) return file_error("mount", path);
  }
  // A path is pinned only for a process whose namespace has the mount, and kernels keep gaining calls that make a
  // namespace with fewer mounts. This limit binds them all, in nested user namespaces too, so it comes last.
  return limit && ::write(limit.get(), "0", 1) == 1 ? Status() : file_error("forbid", "further mount namespaces");
}

}  // namespace

Status mount_layout(const Layout& layout) {
  std::array<char, PATH_MAX> directory{};
  if (::getcwd(directory.data(), directory.size()) == nullptr) return file_error("find", "the working directory");
  if (Status staged = set_stage(); !staged) return staged;
  for (const auto step : {pin, replace_files, set_access, hide}) {
    if (Status done = step(layout); !done) return done;
  }
  if (Status mounted = mount_proc(); !mounted) return mounted;
  // The old working directory may lie beneath the new mounts.
  return ::chdir(directory.data()) == 0 ? Status() : file_error("enter the working directory", directory.data());
}

}  // namespace penstock::sandbox
