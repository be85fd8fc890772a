#include "proxy/sandbox/mounts/mount_calls.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace penstock::sandbox {

Descriptor open_in(const Descriptor& root, const std::string& path) {
  if (!root) return {};
  open_how how{.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
  return Descriptor(static_cast<int>(::syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
}

mode_t mode_of(const Descriptor& file) {
  struct stat status{};
  return file && ::fstat(file.get(), &status) == 0 ? status.st_mode : 0;
}

bool is_mount_root(const Descriptor& file) {
  struct statx status{};
  return ::statx(file.get(), "", AT_EMPTY_PATH, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

Descriptor copy_tree(const Descriptor& source, std::uint64_t attributes) {
  if (!source) return {};
  Descriptor tree(::open_tree(source.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE));
  return change_tree(tree, attributes, MS_PRIVATE) ? std::move(tree) : Descriptor();
}

Descriptor make_file_system(const char* type, std::initializer_list<std::pair<const char*, std::string>> options,
                            unsigned attributes) {
  const Descriptor context(::fsopen(type, FSOPEN_CLOEXEC));
  if (!context || ::fsconfig(context.get(), FSCONFIG_SET_STRING, "source", type, 0) != 0) return {};
  for (const auto& [key, value] : options) {
    const int failed = value.empty() ? ::fsconfig(context.get(), FSCONFIG_SET_FLAG, key, nullptr, 0)
                                     : ::fsconfig(context.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0);
    if (failed != 0) return {};
  }
  if (::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) return {};
  return Descriptor(::fsmount(context.get(), FSMOUNT_CLOEXEC, attributes));
}

bool change_tree(const Descriptor& tree, std::uint64_t attributes, std::uint64_t propagation) {
  mount_attr change{.attr_set = attributes, .propagation = propagation};
  return tree && ::mount_setattr(tree.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) == 0;
}

bool attach(const Descriptor& tree, const Descriptor& target) {
  return tree && target &&
         ::move_mount(tree.get(), "", target.get(), "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

}  // namespace penstock::sandbox
