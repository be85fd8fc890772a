#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include <sys/resource.h>
#include <sys/types.h>

// A process's tool is kept by the kernel, as the soft limit on file locks. Linux has not enforced that limit since 2.4,
// every descendant inherits it, and the sandbox's filter lets no process inside change it.
namespace penstock::sandbox {

inline constexpr auto label_resource = RLIMIT_LOCKS;
/// Tools are numbered by their place in the run's policy.
inline constexpr std::size_t own_tool = 0;

/// 0 is the calling process.
bool set_label(pid_t process, std::size_t tool);
/// Unset if it has gone, or has none.
std::optional<std::size_t> label_of(pid_t thread);
/// Slower, but by its directory in any /proc.
std::optional<std::size_t> label_at(const std::string& directory);

}  // namespace penstock::sandbox
