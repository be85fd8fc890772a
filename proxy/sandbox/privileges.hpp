#pragma once

#include <sys/types.h>

#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

// Each of these changes the calling process, which has one thread, and all that it starts.
namespace penstock::sandbox {

// For `serve`.

/// Drops every capability but those with which root uses other users' files, and lets no program regain any.
Status keep_only_file_access();

/// Refuses calls that neither the proxy nor a `command` source needs: tracing, namespaces, mounts and kernel code.
Status filter_server_calls();

// For `run`, in a new user namespace.

/// Takes the same ids as outside, and keeps only the capabilities that setting up the sandbox needs.
Status become_user(uid_t user, gid_t group);

/// For good: not even uid 0 or a setuid program regains a capability.
Status drop_capabilities();

/// Refuses the keyring, typing into a terminal, sockets that ignore network namespaces, and empty mount namespaces.
Status filter_system_calls();

/// Has each `connect` wait for an Attribution, which reads of it from the result. With `has_tools`, so does each call
/// that starts a program or reaches into another process, and no process can change its label.
Result<Descriptor> report_calls(bool has_tools);

}  // namespace penstock::sandbox
