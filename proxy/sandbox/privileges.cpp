#include "proxy/sandbox/privileges.hpp"

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sched.h>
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

/// A seccomp filter that allows all but what it is told to refuse.
class Filter {
 public:
  Filter() {
    // A call of any other architecture ends the program.
    if (rules_ && seccomp_arch_native() == SCMP_ARCH_X86_64) failure_ = seccomp_arch_add(rules_.get(), SCMP_ARCH_X86);
    if (rules_ && seccomp_arch_native() == SCMP_ARCH_AARCH64) failure_ = seccomp_arch_add(rules_.get(), SCMP_ARCH_ARM);
  }

  void refuse(std::initializer_list<int> calls, unsigned error, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    for (const int call : calls) {
      if (failure_ != 0) return;
      failure_ = seccomp_rule_add_array(rules_.get(), SCMP_ACT_ERRNO(error), call,
                                        static_cast<unsigned>(conditions.size()), conditions.begin());
    }
  }

  void refuse_mounting() {
    refuse({SCMP_SYS(mount), SCMP_SYS(umount), SCMP_SYS(umount2), SCMP_SYS(pivot_root), SCMP_SYS(move_mount),
            SCMP_SYS(open_tree), SCMP_SYS(fsmount), SCMP_SYS(mount_setattr)},
           EPERM);
  }

  Status load() {
    if (failure_ == 0) failure_ = seccomp_load(rules_.get());
    errno = -failure_;
    return failure_ == 0 ? Status() : file_error("load", "the seccomp filter");
  }

 private:
  std::unique_ptr<void, decltype(&seccomp_release)> rules_{seccomp_init(SCMP_ACT_ALLOW), seccomp_release};
  int failure_ = rules_ ? 0 : -ENOMEM;
};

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

Status keep_only_file_access() {
  constexpr std::uint32_t kept = 1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH | 1U << CAP_FOWNER;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> held{};
  bool done = ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && ::syscall(SYS_capget, &header, held.data()) == 0;
  // A service manager that grants no capability may forbid capset itself.
  if (done && ((held[0].permitted & ~kept) != 0 || held[1].permitted != 0)) {
    const __user_cap_data_struct& low = held[0];
    std::array<__user_cap_data_struct, 2> sets{{{low.effective & kept, low.permitted & kept, low.inheritable & kept}}};
    done = ::syscall(SYS_capset, &header, sets.data()) == 0;
  }
  return done ? Status() : file_error("drop", "capabilities");
}

Status filter_system_calls() {
  Filter filter;
  // The kernel reads only the low half of these arguments.
  const auto argument_is = [](unsigned index, scmp_datum_t value) {
    return scmp_arg_cmp{index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value};
  };
  // io_uring can make sockets unseen by this filter. Programs fall back when told that a call does not exist.
  filter.refuse({SCMP_SYS(add_key), SCMP_SYS(keyctl), SCMP_SYS(request_key), SCMP_SYS(io_uring_setup)}, ENOSYS);
  // In a user namespace of its own, the command could otherwise leave the pinning mounts behind.
  filter.refuse_mounting();
  for (const unsigned request : {TIOCSTI, TIOCLINUX})
    filter.refuse({SCMP_SYS(ioctl)}, EPERM, {argument_is(1, request)});
  filter.refuse({SCMP_SYS(socket)}, EAFNOSUPPORT, {argument_is(0, AF_VSOCK)});
  return filter.load();
}

Status filter_server_calls() {
  Filter filter;
  filter.refuse_mounting();
#ifndef __SANITIZE_ADDRESS__  // Its leak check traces the process.
  filter.refuse({SCMP_SYS(ptrace)}, EPERM);
#endif
  filter.refuse({SCMP_SYS(process_vm_readv), SCMP_SYS(process_vm_writev), SCMP_SYS(pidfd_getfd), SCMP_SYS(unshare),
                 SCMP_SYS(setns), SCMP_SYS(open_by_handle_at), SCMP_SYS(bpf), SCMP_SYS(perf_event_open),
                 SCMP_SYS(userfaultfd), SCMP_SYS(init_module), SCMP_SYS(finit_module), SCMP_SYS(delete_module),
                 SCMP_SYS(kexec_load), SCMP_SYS(kexec_file_load)},
                EPERM);
  filter.refuse({SCMP_SYS(clone)}, EPERM, {{0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER}});
  // A filter cannot read the flags of clone3, so libc is made to fall back on clone.
  filter.refuse({SCMP_SYS(clone3), SCMP_SYS(io_uring_setup)}, ENOSYS);
  return filter.load();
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
