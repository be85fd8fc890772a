#pragma once

#include <cstdint>

#include "proxy/net/signal.hpp"

namespace penstock::net {

/// Waits for a descriptor to be ready. It does not own the descriptor, and must be destroyed before that is closed.
/// A wake-up is a hint: try the operation, and wait again if it would block.
class Watch {
 public:
  explicit Watch(int descriptor);
  Watch(const Watch&) = delete;
  ~Watch();

  /// Each asks the kernel afresh, which costs a system call.
  Waiter readable();
  Waiter writable();

  // A stream socket's reader that reports what it finds can wait with no system call.
  bool may_have_input() const { return may_have_input_; }
  void note_no_input() { may_have_input_ = false; }
  void note_short_read() { may_have_input_ = short_reads_mislead_; }
  Waiter input();

  /// For the Loop.
  void note_events(std::uint32_t events);

 private:
  Waiter ask_again(Signal& answer);

  Signal reading_;
  Signal writing_;
  int poller_;
  int descriptor_;
  std::uint32_t interest_;
  bool may_have_input_ = true;
  bool short_reads_mislead_ = false;
};

}  // namespace penstock::net
