#pragma once

#include <cstddef>

namespace penstock::net {

/// Memory for the frames of tasks. Each thread keeps a bounded amount that it has freed, by size: an exchange makes
/// dozens of frames, and malloc's own cache holds only seven of a size and none over 1 KiB.
void* allocate_frame(std::size_t size);
void free_frame(void* frame, std::size_t size) noexcept;

}  // namespace penstock::net
