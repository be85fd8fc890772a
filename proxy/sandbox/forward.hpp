#pragma once

#include "policy/types/descriptor.hpp"

namespace penstock::sandbox {

/// Until the process ends, joins each client of this listener to the same port on the host's loopback. The bytes meet
/// no policy. A connection takes two threads; past 256 connections on one listener, more are closed.
void forward_to_host(Descriptor listener);

}  // namespace penstock::sandbox
