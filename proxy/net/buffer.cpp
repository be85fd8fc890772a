#include "proxy/net/buffer.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace penstock::net {
namespace {

/// For one, two or four full TLS records. The sizes are few, so that blocks can be used again.
std::size_t capacity_for(std::size_t needed) {
  for (const std::size_t size : {Buffer::block_size / 4, Buffer::block_size / 2, Buffer::block_size}) {
    if (needed <= size) return size;
  }
  return needed + needed / 2;
}

}  // namespace

void Buffer::swap(Buffer& other) noexcept {
  std::swap(storage_, other.storage_);
  std::swap(capacity_, other.capacity_);
  std::swap(begin_, other.begin_);
  std::swap(end_, other.end_);
}

void Buffer::replace_storage(std::size_t capacity) {
  std::unique_ptr<char[]> next = capacity > 0 ? std::make_unique_for_overwrite<char[]>(capacity) : nullptr;
  const std::size_t kept = std::min(size(), capacity);
  if (kept > 0) std::memcpy(next.get(), storage_.get() + begin_, kept);
  storage_ = std::move(next);
  capacity_ = capacity;
  begin_ = 0;
  end_ = kept;
}

std::span<char> Buffer::prepare(std::size_t at_least) {
  if (empty()) begin_ = end_ = 0;
  if (capacity_ - end_ < at_least) {
    const std::size_t needed = size() + at_least;
    replace_storage(capacity_for(needed));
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
