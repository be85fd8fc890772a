#pragma once

#include "proxy/sandbox/layout.hpp"

namespace penstock::sandbox {

/// Applies the layout and mounts a fresh /proc. For the first process of new user, mount and PID namespaces.
Status mount_layout(const Layout& layout);

}  // namespace penstock::sandbox
