#pragma once

#include "policy/load/machine.hpp"
#include "proxy/sandbox/files/view.hpp"

// The parts of the view that lie outside the home and the project.
namespace penstock::sandbox {

/// Gives the command its own /tmp, /var/tmp, /run, /dev and whatever $TMPDIR and $XDG_RUNTIME_DIR name.
void add_private_directories(View& view, const policy::Machine& machine);

/// Seals the top-level directories in which services keep sockets, such as /var and /opt.
void seal_data_directories(View& view);

/// Points the resolver at the proxy, and lets ssh accept the system's configuration.
void adapt_system_files(View& view);

}  // namespace penstock::sandbox
