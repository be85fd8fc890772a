#pragma once

#include <sys/types.h>

#include "policy/base/error.hpp"

// Making the sandbox's namespaces, and what to tell the user when the machine refuses.
namespace penstock::sandbox {

/// Inside a run, no step of making another works, and each would blame something else.
Status check_is_outside_a_run();

/// As fork, but the child has new user, mount, network, PID and IPC namespaces.
Result<pid_t> fork_into_namespaces();

/// For an error of that child's. Adds the fix if a setting of this machine restricts user namespaces.
Error with_namespace_advice(Error error);

}  // namespace penstock::sandbox
