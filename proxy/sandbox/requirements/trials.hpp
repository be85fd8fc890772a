#pragma once

#include <string>

#include "policy/base/error.hpp"

// Each of these does one step of making a sandbox, in a child with namespaces of its own, and gives the error that a
// run would. Call them while no other thread runs.
namespace penstock::sandbox {

Status try_namespaces();
Status try_network();
Status try_mounts();
/// `layer` is an empty directory on the file system that would keep a run's writes to the home. It may be "".
Status try_overlay(const std::string& layer);
Status try_system_call_filter();

}  // namespace penstock::sandbox
