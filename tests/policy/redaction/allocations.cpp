#include "tests/policy/redaction/allocations.hpp"

#include <cstdlib>
#include <new>

#include <malloc.h>

namespace {
thread_local penstock::redaction::Allocations so_far;
}

penstock::redaction::Allocations penstock::redaction::allocations() { return so_far; }

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  void* memory = std::malloc(size);
  ++so_far.count;
  so_far.bytes_in_use += static_cast<std::ptrdiff_t>(malloc_usable_size(memory));
  return memory;
}
void* operator new(std::size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept {
  so_far.bytes_in_use -= static_cast<std::ptrdiff_t>(malloc_usable_size(memory));
  std::free(memory);
}
void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }
