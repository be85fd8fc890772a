// Sends the program's own allocations, and OpenSSL's, through the workers' block caches.

#include <cstdlib>
#include <new>

#include <openssl/crypto.h>

#include "proxy/net/block_cache.hpp"

using penstock::net::allocate_block;
using penstock::net::free_block;

void* operator new(std::size_t size) {
  void* const block = allocate_block(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void operator delete(void* block) noexcept { free_block(block); }

void operator delete(void* block, std::size_t size) noexcept { free_block(block, size); }

namespace {

// OpenSSL takes these only before its first allocation. It works without them, more slowly.
[[gnu::constructor]] void share_with_openssl() {
  CRYPTO_set_mem_functions([](std::size_t size, const char*, int) { return size > 0 ? allocate_block(size) : nullptr; },
                           [](void* block, std::size_t size, const char*, int) { return std::realloc(block, size); },
                           [](void* block, const char*, int) { free_block(block); });
}

}  // namespace
