#include "proxy/net/buffer.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace penstock::net {
namespace {

// With no pool, AddressSanitizer sees every use of a block that was given back.
#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t max_spare_blocks = 0;
#else
constexpr std::size_t max_spare_blocks = 32;
#endif

thread_local std::vector<std::unique_ptr<char[]>> spare_blocks;

std::unique_ptr<char[]> allocate(std::size_t capacity) {
  if (capacity == 0) return nullptr;
  if (capacity != Buffer::block_size || spare_blocks.empty()) return std::make_unique_for_overwrite<char[]>(capacity);
  std::unique_ptr<char[]> block = std::move(spare_blocks.back());
  spare_blocks.pop_back();
  return block;
}

}  // namespace

void Buffer::swap(Buffer& other) noexcept {
  std::swap(storage_, other.storage_);
  std::swap(capacity_, other.capacity_);
  std::swap(begin_, other.begin_);
  std::swap(end_, other.end_);
}

void Buffer::replace_storage(std::size_t capacity) {
  std::unique_ptr<char[]> next = allocate(capacity);
  const std::size_t kept = std::min(size(), capacity);
  if (kept > 0) std::memcpy(next.get(), storage_.get() + begin_, kept);
  if (capacity_ == block_size && spare_blocks.size() + 1 <= max_spare_blocks) {
    spare_blocks.push_back(std::move(storage_));
  }
  storage_ = std::move(next);
  capacity_ = capacity;
  begin_ = 0;
  end_ = kept;
}

std::span<char> Buffer::prepare(std::size_t at_least) {
  if (empty()) begin_ = end_ = 0;
  if (capacity_ - end_ < at_least) {
    const std::size_t needed = size() + at_least;
    replace_storage(needed <= block_size ? block_size : needed + needed / 2);
  }
  return {storage_.get() + end_, capacity_ - end_};
}

void Buffer::append(std::string_view bytes) {
  if (bytes.empty()) return;
  std::memcpy(prepare(bytes.size()).data(), bytes.data(), bytes.size());
  commit(bytes.size());
}

void Buffer::shrink() {
  if (size() < capacity_ / 16 || empty()) replace_storage(size());
}

}  // namespace penstock::net
