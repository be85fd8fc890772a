#include "proxy/sandbox/privileges.hpp"

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <vector>

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "proxy/os/descriptor.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/programs/labels.hpp"

namespace penstock::sandbox {
namespace {

bool write_setting(const char* path, std::string_view text) {
  const Descriptor file(::open(path, O_WRONLY | O_CLOEXEC));
  return file && ::write(file.get(), text.data(), text.size()) >= 0;
}

bool keep_only(std::uint32_t capabilities) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{{{capabilities, capabilities, capabilities}, {}}};
  return ::syscall(SYS_capset, &header, sets.data()) == 0;
}

/// A seccomp filter that allows all but what it is told to refuse.
class Filter {
 public:
  Filter() {
    // A call of any other architecture ends the program.
    if (rules_ && seccomp_arch_native() == SCMP_ARCH_X86_64) failure_ = seccomp_arch_add(rules_.get(), SCMP_ARCH_X86);
    if (rules_ && seccomp_arch_native() == SCMP_ARCH_AARCH64) failure_ = seccomp_arch_add(rules_.get(), SCMP_ARCH_ARM);
  }

  using Conditions = std::initializer_list<scmp_arg_cmp>;

  void refuse(std::initializer_list<int> calls, unsigned error, Conditions conditions = {}) {
    add(SCMP_ACT_ERRNO(error), calls, conditions);
  }
  void report(std::initializer_list<int> calls, Conditions conditions = {}) { add(SCMP_ACT_NOTIFY, calls, conditions); }

  /// Gives the descriptor on which the reports come. libseccomp 2.5 cannot ask that a signal leave a call waiting.
  Result<Descriptor> load_with_listener() {
    const Descriptor file(::memfd_create("filter", MFD_CLOEXEC));
    std::vector<sock_filter> steps(BPF_MAXINSNS);
    if (failure_ == 0) failure_ = seccomp_export_bpf(rules_.get(), file.get());
    const ssize_t size = failure_ == 0 ? ::pread(file.get(), steps.data(), steps.size() * sizeof(sock_filter), 0) : 0;
    const sock_fprog program{static_cast<std::uint16_t>(size / sizeof(sock_filter)), steps.data()};
    for (const unsigned long patience : {SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0UL}) {
      const long listener =
          ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER | patience, &program);
      if (listener >= 0) return Descriptor(static_cast<int>(listener));
    }
    return file_error("watch", "the sandbox's system calls");
  }

  Status load() {
    if (failure_ == 0) failure_ = seccomp_load(rules_.get());
    errno = -failure_;
    return failure_ == 0 ? Status() : file_error("load", "the seccomp filter");
  }

 private:
  void add(std::uint32_t action, std::initializer_list<int> calls, Conditions conditions) {
    for (const int call : calls) {
      if (failure_ != 0) return;
      failure_ = seccomp_rule_add_array(rules_.get(), action, call, static_cast<unsigned>(conditions.size()),
                                        conditions.begin());
    }
  }

  std::unique_ptr<void, decltype(&seccomp_release)> rules_{seccomp_init(SCMP_ACT_ALLOW), seccomp_release};
  int failure_ = rules_ ? 0 : -ENOMEM;
};

// The kernel reads only the low half of these arguments.
scmp_arg_cmp argument_is(unsigned index, scmp_datum_t value) { return {index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value}; }

// From open_tree_attr on, calls are refused as unknown, so that no later kernel opens a way round the filter above.
// libseccomp has no rule for a range. New calls have one number on every architecture, and ARM's own start at 0xf0000.
Status refuse_newer_calls() {
  constexpr std::uint32_t first_newer = 467, past_newer = 1024;
  std::array<sock_filter, 5> steps{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
       BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first_newer, 0, 2), BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, past_newer, 1, 0),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{steps.size(), steps.data()};
  return ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0 ? Status()
                                                                     : file_error("load", "the seccomp filter");
}

}  // namespace

Status become_user(uid_t user, gid_t group) {
  // An overlay works on its layers with the capabilities of the process that mounted it.
  constexpr std::uint32_t overlay = 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_CHOWN | 1U << CAP_FSETID;
  constexpr std::uint32_t needed = 1U << CAP_SYS_ADMIN | 1U << CAP_NET_ADMIN | 1U << CAP_NET_BIND_SERVICE |
                                   1U << CAP_SETPCAP | 1U << CAP_SYS_RESOURCE | 1U << CAP_SYS_CHROOT | overlay;
  const bool done = write_setting("/proc/self/setgroups", "deny") &&
                    write_setting("/proc/self/uid_map", fmt::format("{0} {0} 1", user)) &&
                    write_setting("/proc/self/gid_map", fmt::format("{0} {0} 1", group)) && keep_only(needed);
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
  // io_uring can make sockets unseen by this filter. Programs fall back when told that a call does not exist.
  filter.refuse({SCMP_SYS(add_key), SCMP_SYS(keyctl), SCMP_SYS(request_key), SCMP_SYS(io_uring_setup)}, ENOSYS);
  // Newer flags of these make a mount namespace without the pins that Mounter describes. mount(2) and clone(2) remain.
  filter.refuse({SCMP_SYS(open_tree), SCMP_SYS(fsopen), SCMP_SYS(fsmount), SCMP_SYS(move_mount), SCMP_SYS(clone3)},
                ENOSYS);
  constexpr std::uint32_t known_unshare_flags =
      CLONE_NEWTIME | CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_NEWNS | CLONE_SYSVSEM |
      CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
  for (std::uint32_t flag = 1; flag != 0; flag <<= 1U) {
    if ((flag & known_unshare_flags) == 0)
      filter.refuse({SCMP_SYS(unshare)}, EINVAL, {{0, SCMP_CMP_MASKED_EQ, flag, flag}});
  }
  for (const unsigned request : {TIOCSTI, TIOCLINUX})
    filter.refuse({SCMP_SYS(ioctl)}, EPERM, {argument_is(1, request)});
  filter.refuse({SCMP_SYS(socket)}, EAFNOSUPPORT, {argument_is(0, AF_VSOCK)});
  if (Status loaded = filter.load(); !loaded) return loaded;
  return refuse_newer_calls();
}

Result<Descriptor> report_calls(bool has_tools) {
  Filter filter;
  filter.report({SCMP_SYS(connect)});
  if (has_tools) {
    filter.report({SCMP_SYS(execve), SCMP_SYS(execveat), SCMP_SYS(process_vm_readv), SCMP_SYS(process_vm_writev),
                   SCMP_SYS(pidfd_getfd)});
    for (const unsigned request : {PTRACE_ATTACH, PTRACE_SEIZE})
      filter.report({SCMP_SYS(ptrace)}, {argument_is(0, request)});
    filter.refuse({SCMP_SYS(setrlimit)}, EPERM, {argument_is(0, label_resource)});
    filter.refuse({SCMP_SYS(prlimit64)}, EPERM, {argument_is(1, label_resource), {2, SCMP_CMP_NE, 0, 0}});
  }
  return filter.load_with_listener();
}

Status filter_server_calls() {
  Filter filter;
  filter.refuse({SCMP_SYS(mount), SCMP_SYS(umount), SCMP_SYS(umount2), SCMP_SYS(pivot_root), SCMP_SYS(move_mount),
                 SCMP_SYS(open_tree), SCMP_SYS(fsmount), SCMP_SYS(mount_setattr)},
                EPERM);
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

}  // namespace penstock::sandbox
