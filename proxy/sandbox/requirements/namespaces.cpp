#include "proxy/sandbox/requirements/namespaces.hpp"

#include <cerrno>
#include <csignal>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/base/address.hpp"
#include "policy/base/text.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/os/descriptor.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/network.hpp"

namespace penstock::sandbox {
namespace {

bool holds(const char* path, std::string_view value) {
  const Result<std::string> text = read_file(path, 256);
  return text && trim(*text) == value;
}

/// Ubuntu spares root, and leaves a program that has a profile to that profile.
bool is_restricted_by_apparmor() {
  const Result<std::string> profile = read_file("/proc/self/attr/apparmor/current", 256);
  return holds("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1") && ::geteuid() != 0 &&
         (!profile || trim(*profile) == "unconfined");
}

std::string apparmor_fix() {
  const std::string program = real_path("/proc/self/exe");
  // The profile names no path that a user could write to, since any program there would gain the same right.
  if (program != "/usr/bin/penstock" && program != "/usr/local/bin/penstock") {
    return "install the Debian package, or install under /usr/local and run `penstock doctor` from there";
  }
  return fmt::format(
      "as root, run `ln -sf {}/share/penstock/apparmor-profile /etc/apparmor.d/penstock && apparmor_parser -r "
      "/etc/apparmor.d/penstock`",
      program.substr(0, program.rfind("/bin/")));
}

/// Empty if no setting is known to restrict user namespaces here.
std::string restriction() {
  constexpr std::pair<const char*, std::string_view> switches[] = {
      {"/proc/sys/user/max_user_namespaces", "user.max_user_namespaces=10000"},
      {"/proc/sys/kernel/unprivileged_userns_clone", "kernel.unprivileged_userns_clone=1"},
  };
  for (const auto& [path, setting] : switches) {
    if (holds(path, "0")) return fmt::format("; user namespaces are off here: as root, run `sysctl -w {}`", setting);
  }
  return is_restricted_by_apparmor() ? "; AppArmor restricts user namespaces here: " + apparmor_fix() : "";
}

}  // namespace

Status check_is_outside_a_run() {
  // A run's filter answers that fsopen does not exist, and its loopback has an address that others seldom have.
  const Descriptor context(::fsopen("tmpfs", FSOPEN_CLOEXEC));
  if (context || errno != ENOSYS || !net::is_local(*IpAddress::parse(own_address))) return {};
  return Error{Reason::bad_configuration,
               "this is inside another `penstock run`, and runs do not nest; start the command directly, since that "
               "run confines it, or start this one outside"};
}

Result<pid_t> fork_into_namespaces() {
  constexpr long namespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC;
  const auto child = static_cast<pid_t>(::syscall(SYS_clone, namespaces | SIGCHLD, nullptr, nullptr, nullptr, nullptr));
  if (child >= 0) return child;
  Error error = file_error("make", "a user namespace");
  const std::string advice = restriction();
  error.message += advice.empty() ? "; in a container, its seccomp profile must allow user namespaces" : advice;
  return error;
}

Error with_namespace_advice(Error error) {
  // Under AppArmor's restriction the namespaces are made, and whatever first needs a capability in them fails.
  if (is_restricted_by_apparmor()) error.message = error.message.substr(0, error.message.find("; "));
  error.message += restriction();
  return error;
}

}  // namespace penstock::sandbox
