#pragma once

#include <string>

#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

// A run holds a lock on each directory that it uses. The kernel frees the lock however the run ends.
namespace penstock::sandbox {

/// Not open if the file or directory is in use or gone.
Descriptor try_lock(const std::string& path);
bool is_locked(const std::string& path);

/// Removes a file, or a directory with all that it holds, whatever permissions a command gave them. Follows no link.
Status remove_tree(const std::string& path);

}  // namespace penstock::sandbox
