#pragma once

#include <cstddef>

namespace penstock::server {

/// The default of `server.max_memory`: half of what the cgroup, the resource limits and the machine leave to the
/// process. The other half covers socket buffers in the kernel, and gaps in the heap.
std::size_t memory_that_fits(std::size_t workers);

/// Makes the allocator keep large blocks apart from the heap, so that they can be given back. Call it before any thread
/// starts.
void tune_allocator();

/// Gives the heap's free pages back to the system. It can take many milliseconds.
void trim_heap();

}  // namespace penstock::server
