#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

namespace penstock::net {

/// A queue of bytes in one piece. It gives its memory back on `shrink`, so an idle connection holds none.
class Buffer {
 public:
  /// Four full TLS records with their overhead.
  static constexpr std::size_t block_size = 66 * 1024;

  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }

  void swap(Buffer& other) noexcept;

  std::size_t size() const { return end_ - begin_; }
  bool empty() const { return begin_ == end_; }
  std::size_t capacity() const { return capacity_; }
  std::string_view view() const { return {storage_.get() + begin_, size()}; }

  /// Removes the first bytes and returns them. They stay in place until the buffer is added to or shrunk.
  std::span<char> take(std::size_t count) {
    const std::span<char> taken(storage_.get() + begin_, count);
    begin_ += count;
    return taken;
  }
  void clear() { begin_ = end_; }

  /// Room for at least this many more bytes, which `commit` then adds.
  std::span<char> prepare(std::size_t at_least);
  void commit(std::size_t count) { end_ += count; }
  void append(std::string_view bytes);

  /// Before a wait that may be long: keeps no more memory than the contents call for.
  void shrink();

 private:
  void replace_storage(std::size_t capacity);

  std::unique_ptr<char[]> storage_;
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace penstock::net
