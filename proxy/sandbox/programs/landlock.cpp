#include "proxy/sandbox/programs/landlock.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proxy/os/descriptor.hpp"
#include "proxy/os/file.hpp"

namespace penstock::sandbox {
namespace {

// Landlock's interface, where it is newer than Debian 12's headers.
struct Ruleset {
  std::uint64_t handled_access_fs = 0;
  std::uint64_t handled_access_net = 0;
  std::uint64_t scoped = 0;
};
constexpr long abi_with_renames = 2;
constexpr long abi_with_signal_scope = 6;
constexpr Ruleset signal_scope{.scoped = 1U << 1U};

long abi() {
  static const long version = ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  return version;
}

std::string_view bytes_of(const auto& object) { return {reinterpret_cast<const char*>(&object), sizeof object}; }

/// A domain must restrict something. This one restricts moving files, and then allows that everywhere.
bool allow_all_moves(Tracee& process, std::uint64_t ruleset) {
  const std::int64_t root = process.call(SYS_openat, {0, process.put("/"), O_PATH});
  const landlock_path_beneath_attr everywhere{LANDLOCK_ACCESS_FS_REFER, static_cast<int>(root)};
  return root >= 0 &&
         process.call(SYS_landlock_add_rule,
                      {ruleset, LANDLOCK_RULE_PATH_BENEATH, process.put(bytes_of(everywhere))}) == 0 &&
         process.call(SYS_close, {static_cast<std::uint64_t>(root)}) == 0;
}

}  // namespace

bool has_signal_scope() { return abi() >= abi_with_signal_scope; }

Status refuse_signals_to_others() {
  if (!has_signal_scope()) return {};
  const Descriptor ruleset(
      static_cast<int>(::syscall(SYS_landlock_create_ruleset, &signal_scope, sizeof signal_scope, 0)));
  const bool done = ruleset && ::syscall(SYS_landlock_restrict_self, ruleset.get(), 0) == 0;
  return done ? Status() : file_error("apply", "the Landlock rules");
}

bool has_domains() { return abi() >= abi_with_renames; }

bool start_domain(Tracee& process) {
  const bool has_scope = has_signal_scope();
  const Ruleset wanted = has_scope ? signal_scope : Ruleset{.handled_access_fs = LANDLOCK_ACCESS_FS_REFER};
  const std::int64_t made = process.call(SYS_landlock_create_ruleset, {process.put(bytes_of(wanted)), sizeof wanted});
  const auto ruleset = static_cast<std::uint64_t>(made);
  return made >= 0 && (has_scope || allow_all_moves(process, ruleset)) &&
         process.call(SYS_landlock_restrict_self, {ruleset}) == 0 && process.call(SYS_close, {ruleset}) == 0;
}

}  // namespace penstock::sandbox
