#include "proxy/server/resources.hpp"

#include <algorithm>

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"
#include "proxy/upstream/idle_connections.hpp"

namespace penstock::server {
namespace {

/// From "QUOTA PERIOD", where the quota may be "max".
std::optional<std::size_t> cgroup_cpus() {
  const Result<std::string> text = read_file("/sys/fs/cgroup/cpu.max", 256);
  if (!text) return std::nullopt;
  std::string_view rest = trim(*text);
  const std::optional<std::uint64_t> quota = parse_unsigned(take_until(rest, ' '));
  const std::optional<std::uint64_t> period = parse_unsigned(rest);
  if (!quota || period.value_or(0) == 0) return std::nullopt;
  return (*quota + *period - 1) / *period;
}

}  // namespace

std::size_t usable_cpus() {
  cpu_set_t allowed;
  const auto count =
      static_cast<std::size_t>(::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1);
  return std::max<std::size_t>(1, std::min(count, cgroup_cpus().value_or(count)));
}

std::size_t connections_that_fit(std::size_t workers) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  const std::size_t descriptors = ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
  constexpr std::size_t for_files_and_refusals = 128;
  const std::size_t reserved = for_files_and_refusals + workers * upstream::IdleConnections::capacity;
  return (descriptors - std::min(reserved, descriptors / 2)) / 2;
}

Status forbid_core_dumps() {
  // The limit alone does not stop a dump that the kernel pipes to a collector.
  const rlimit none{};
  if (::setrlimit(RLIMIT_CORE, &none) == 0 && ::prctl(PR_SET_DUMPABLE, 0) == 0) return {};
  return file_error("turn off", "core dumps");
}

}  // namespace penstock::server
