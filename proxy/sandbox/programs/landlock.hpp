#pragma once

#include "policy/base/error.hpp"
#include "proxy/sandbox/programs/tracee.hpp"

// No process can trace one outside its Landlock domain, or open its memory or its descriptors. Only a scope is used
// where the kernel has one: any rule about files, even about sockets, would forbid a nested sandbox to mount.
namespace penstock::sandbox {

/// Whether this kernel's Landlock can refuse signals.
bool has_signal_scope();
/// If it can, refuses signals to all but the caller's descendants.
Status refuse_signals_to_others();

/// Whether `start_domain` can work on this kernel.
bool has_domains();
/// Puts a held process, and all that it will start, in a domain of its own.
bool start_domain(Tracee& process);

}  // namespace penstock::sandbox
