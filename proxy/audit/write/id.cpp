#include "proxy/audit/write/id.hpp"

#include <cstdlib>

#include <openssl/rand.h>

#include "policy/base/encoding.hpp"

namespace penstock::audit {

Id Id::generate() {
  // One call to the generator costs as much as a whole record, so each serves 256 ids.
  thread_local std::array<char, 4096> pool;
  thread_local std::size_t unused = 0;
  if (unused == 0) {
    // Without randomness no TLS connection would be safe either.
    if (RAND_bytes(reinterpret_cast<unsigned char*>(pool.data()), pool.size()) != 1) std::abort();
    unused = pool.size();
  }
  Id id;
  const std::size_t size = id.digits_.size() / 2;
  unused -= size;
  write_hex({pool.data() + unused, size}, id.digits_.data());
  return id;
}

}  // namespace penstock::audit
