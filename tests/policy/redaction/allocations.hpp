#pragma once

#include <cstddef>

namespace penstock::redaction {

/// What this thread has done with operator new and operator delete.
struct Allocations {
  std::size_t count = 0;
  std::ptrdiff_t bytes_in_use = 0;
};

Allocations allocations();

}  // namespace penstock::redaction
