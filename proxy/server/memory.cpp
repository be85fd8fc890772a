#include "proxy/server/memory.hpp"

#include <algorithm>
#include <initializer_list>

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"

namespace penstock::server {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20U;
constexpr std::size_t unlimited = SIZE_MAX;

std::size_t soft_limit(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(resource, &limit);
  return limit.rlim_cur;
}

/// The lowest that these files say, in a cgroup and in those above it.
std::size_t lowest_along(const std::string& mount, std::string_view group, std::initializer_list<const char*> files) {
  std::size_t lowest = unlimited;
  for (;; group = group.substr(0, group.rfind('/'))) {
    for (const char* file : files) {
      const Result<std::string> text = read_file(mount + std::string(group) + '/' + file, 64);
      if (text) lowest = std::min(lowest, parse_unsigned(trim(*text)).value_or(unlimited));
    }
    if (!group.starts_with('/')) return lowest;
  }
}

std::size_t cgroup_memory() {
  const Result<std::string> groups = read_file("/proc/self/cgroup", mebibyte);
  std::size_t lowest = unlimited;
  for (std::string_view rest = groups ? *groups : std::string_view(); !rest.empty();) {
    std::string_view group = take_until(rest, '\n');
    take_until(group, ':');
    const std::string_view controllers = take_until(group, ':');
    if (controllers.empty()) {
      lowest = std::min(lowest, lowest_along("/sys/fs/cgroup", group, {"memory.max", "memory.high"}));
    } else if (controllers == "memory") {
      lowest = std::min(lowest, lowest_along("/sys/fs/cgroup/memory", group, {"memory.limit_in_bytes"}));
    }
  }
  return lowest;
}

}  // namespace

std::size_t memory_that_fits(std::size_t workers) {
  constexpr std::size_t at_rest = 32 * mebibyte, least = 16 * mebibyte, other_threads = 8;
  const std::size_t stacks = (workers + other_threads) * 8 * mebibyte;
  const std::size_t mappable = std::min(soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA));
  const auto installed = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  const std::size_t allowed = std::min({cgroup_memory(), mappable - std::min(mappable, stacks), installed});
  return std::max(least, (allowed - std::min(allowed, at_rest)) / 2);
}

void tune_allocator() {
  // NOLINTBEGIN(concurrency-mt-unsafe): there is one thread.
  ::mallopt(M_MMAP_THRESHOLD, 2 * mebibyte);
  ::mallopt(M_TRIM_THRESHOLD, 8 * mebibyte);
  ::mallopt(M_TOP_PAD, mebibyte);
  // Each further arena reserves 64 MiB of address space.
  if (soft_limit(RLIMIT_AS) != unlimited) ::mallopt(M_ARENA_MAX, 1);
  // NOLINTEND(concurrency-mt-unsafe)
}

void trim_heap() { ::malloc_trim(0); }

}  // namespace penstock::server
