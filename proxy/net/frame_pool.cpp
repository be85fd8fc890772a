#include "proxy/net/frame_pool.hpp"

#include <array>
#include <new>
#include <utility>

namespace penstock::net {
namespace {

constexpr std::size_t step = alignof(void*);
constexpr std::size_t largest_kept = 4096;

// With no pool, AddressSanitizer sees every use of a frame that was freed.
#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t max_kept_bytes = 0;
#else
constexpr std::size_t max_kept_bytes = 1024 * 1024;
#endif

struct Spare {
  Spare* next;
};

class Pool {
 public:
  Pool() = default;
  Pool(const Pool&) = delete;
  ~Pool() {
    for (Spare*& first : spares_) {
      while (first != nullptr) ::operator delete(std::exchange(first, first->next));
    }
  }

  void* take(std::size_t size) {
    if (!is_kept(size) || spares_[size / step] == nullptr) return ::operator new(size);
    Spare*& first = spares_[size / step];
    kept_bytes_ -= size;
    return std::exchange(first, first->next);
  }

  void give(void* frame, std::size_t size) {
    if (!is_kept(size) || kept_bytes_ + size > max_kept_bytes) return ::operator delete(frame);
    Spare*& first = spares_[size / step];
    kept_bytes_ += size;
    first = new (frame) Spare{first};
  }

 private:
  static bool is_kept(std::size_t size) { return size <= largest_kept && size % step == 0; }

  std::array<Spare*, largest_kept / step + 1> spares_{};
  std::size_t kept_bytes_ = 0;
};

thread_local Pool pool;

}  // namespace

void* allocate_frame(std::size_t size) { return pool.take(size); }

void free_frame(void* frame, std::size_t size) noexcept { pool.give(frame, size); }

}  // namespace penstock::net
