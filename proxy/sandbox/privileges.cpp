#include "proxy/sandbox/privileges.hpp"

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "policy/types/descriptor.hpp"
#include "policy/types/file.hpp"

namespace penstock::sandbox {
namespace {

// Landlock's interface, where it is newer than Debian 12's headers.
struct Ruleset {
  std::uint64_t handled_access_fs = 0;
  std::uint64_t handled_access_net = 0;
  std::uint64_t scoped = 0;
};
constexpr long abi_with_signal_scope = 6;
constexpr long abi_with_unix_sockets = 9;
constexpr std::uint64_t signal_scope = 1U << 1U;
constexpr std::uint64_t resolve_unix = 1U << 16U;

bool write_setting(const char* path, std::string_view text) {
  const Descriptor file(::open(path, O_WRONLY | O_CLOEXEC));
  return file && ::write(file.get(), text.data(), text.size()) >= 0;
}

bool keep_only(std::uint32_t capabilities) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{{{capabilities, capabilities, capabilities}, {}}};
  return ::syscall(SYS_capset, &header, sets.data()) == 0;
}

bool allow_beneath(const Descriptor& ruleset, const std::string& path, std::uint64_t access) {
  const Descriptor place(::open(path.c_str(), O_PATH | O_CLOEXEC));
  const landlock_path_beneath_attr rule{access, place.get()};
  return place && ::syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

}  // namespace

Status become_user(uid_t user, gid_t group) {
  constexpr std::uint32_t needed = 1U << CAP_SYS_ADMIN | 1U << CAP_NET_ADMIN | 1U << CAP_NET_BIND_SERVICE |
                                   1U << CAP_SETPCAP | 1U << CAP_SYS_RESOURCE;
  const bool done = write_setting("/proc/self/setgroups", "deny") &&
                    write_setting("/proc/self/uid_map", fmt::format("{0} {0} 1", user)) &&
                    write_setting("/proc/self/gid_map", fmt::format("{0} {0} 1", group)) && keep_only(needed) &&
                    ::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_ADMIN, 0, 0) == 0;
  return done ? Status() : file_error("use", "a user namespace");
}

Status drop_capabilities() {
  for (unsigned long capability = 0; ::prctl(PR_CAPBSET_DROP, capability) == 0;) ++capability;
  const bool done = errno == EINVAL && keep_only(0) && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
  return done ? Status() : file_error("drop", "capabilities");
}

Status filter_system_calls() {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ALLOW), seccomp_release);
  int failure = filter ? 0 : -ENOMEM;
  const auto refuse = [&](int call, unsigned error, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    if (failure != 0) return;
    failure = seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(error), call,
                                     static_cast<unsigned>(conditions.size()), conditions.begin());
  };
  // The kernel reads only the low half of these arguments.
  const auto argument_is = [](unsigned index, scmp_datum_t value) {
    return scmp_arg_cmp{index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value};
  };

  // A call of any other architecture ends the program.
  if (filter && seccomp_arch_native() == SCMP_ARCH_X86_64) failure = seccomp_arch_add(filter.get(), SCMP_ARCH_X86);
  if (filter && seccomp_arch_native() == SCMP_ARCH_AARCH64) failure = seccomp_arch_add(filter.get(), SCMP_ARCH_ARM);
  // io_uring can make sockets unseen by this filter. Programs fall back when told that a call does not exist.
  for (const int call : {SCMP_SYS(add_key), SCMP_SYS(keyctl), SCMP_SYS(request_key), SCMP_SYS(io_uring_setup)}) {
    refuse(call, ENOSYS);
  }
  // In a user namespace of its own, the command could otherwise leave the pinning mounts behind.
  for (const int call : {SCMP_SYS(mount), SCMP_SYS(umount), SCMP_SYS(umount2), SCMP_SYS(pivot_root),
                         SCMP_SYS(move_mount), SCMP_SYS(open_tree), SCMP_SYS(fsmount), SCMP_SYS(mount_setattr)}) {
    refuse(call, EPERM);
  }
  for (const unsigned request : {TIOCSTI, TIOCLINUX}) refuse(SCMP_SYS(ioctl), EPERM, {argument_is(1, request)});
  refuse(SCMP_SYS(socket), EAFNOSUPPORT, {argument_is(0, AF_VSOCK)});

  if (failure == 0) failure = seccomp_load(filter.get());
  errno = -failure;
  return failure == 0 ? Status() : file_error("load", "the seccomp filter");
}

Status shut_out_other_processes(const std::set<std::string>& lent_sockets) {
  const long abi = ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (abi < abi_with_signal_scope) return {};

  Ruleset wanted{.scoped = signal_scope};
  if (abi >= abi_with_unix_sockets) wanted.handled_access_fs = resolve_unix | LANDLOCK_ACCESS_FS_REFER;
  const Descriptor ruleset(static_cast<int>(::syscall(SYS_landlock_create_ruleset, &wanted, sizeof wanted, 0)));
  bool done = static_cast<bool>(ruleset);
  if (wanted.handled_access_fs != 0) {
    // Any rule about files forbids moving them between directories, unless that is allowed again.
    done = done && allow_beneath(ruleset, "/", LANDLOCK_ACCESS_FS_REFER);
    for (const std::string& path : lent_sockets) done = done && allow_beneath(ruleset, path, resolve_unix);
  }
  done = done && ::syscall(SYS_landlock_restrict_self, ruleset.get(), 0) == 0;
  return done ? Status() : file_error("apply", "the Landlock rules");
}

}  // namespace penstock::sandbox
