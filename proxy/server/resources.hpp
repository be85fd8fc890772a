#pragma once

#include <cstddef>

#include "policy/base/error.hpp"

namespace penstock::server {

/// The CPUs that the process may run on, or fewer if its cgroup's quota says so.
std::size_t usable_cpus();

/// Raises the descriptor limit as far as it goes, and says how many clients fit in it, each with an upstream.
std::size_t connections_that_fit(std::size_t workers);

/// Keeps the process's memory out of core dumps, and from other processes of the same user.
Status forbid_core_dumps();

}  // namespace penstock::server
