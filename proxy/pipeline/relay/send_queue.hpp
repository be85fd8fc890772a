#pragma once

#include <cstddef>
#include <cstdint>

namespace penstock::pipeline {

/// What the kernel holds for one peer of a tunnel. A socket's queue is short, so that a slow reader pins little. In a
/// bulk transfer, the wake-ups to refill a short queue are most of the cost, so there it is made deep.
class SendQueue {
 public:
  static constexpr std::uint64_t bulk = std::uint64_t{8} << 20U;

  explicit SendQueue(int socket) : socket_(socket) {}

  void note_spliced(std::size_t size);
  /// Whether a deep queue has changed since the last call. Its peer can read for a long time and wake nobody.
  bool has_moved();

 private:
  int socket_;
  int last_size_ = 0;
  std::uint64_t spliced_ = 0;
};

}  // namespace penstock::pipeline
