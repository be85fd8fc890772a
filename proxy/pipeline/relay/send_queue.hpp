#pragma once

#include <cstddef>
#include <cstdint>

#include "proxy/net/fairness/memory_budget.hpp"

namespace penstock::pipeline {

/// What the kernel holds for one peer of a tunnel. A socket's queue is short, so that a slow reader pins little. In a
/// bulk transfer, the wake-ups to refill a short queue are most of the cost, so there it is made deep.
class SendQueue {
 public:
  static constexpr std::uint64_t bulk = std::uint64_t{8} << 20U;

  /// A deep queue is charged to `memory`, and stays short if that has little room.
  SendQueue(int socket, net::MemoryCharge& memory) : socket_(socket), memory_(memory) {}

  void note_spliced(std::size_t size);
  /// Whether a deep queue has changed since the last call. Its peer can read for a long time and wake nobody.
  bool has_moved();
  bool is_deep() const { return is_deep_; }

 private:
  int socket_;
  net::MemoryCharge& memory_;
  bool is_deep_ = false;
  int last_size_ = 0;
  std::uint64_t spliced_ = 0;
};

}  // namespace penstock::pipeline
