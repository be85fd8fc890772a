#pragma once

#include <memory>

#include "proxy/net/signal.hpp"

namespace penstock::net {

/// Waits for a descriptor to be ready. It does not own the descriptor, and must be destroyed before that is closed.
/// A wake-up is a hint: try the operation, and wait again if it would block.
class Watch {
 public:
  explicit Watch(int descriptor);
  Watch(const Watch&) = delete;
  ~Watch();

  Waiter readable();
  Waiter writable();

  /// False from `note_no_input` until a wait for input has ended. A reader can skip a read that would only block.
  bool may_have_input() const;
  void note_no_input();

 private:
  struct State;
  std::shared_ptr<State> state_;  // Asio's handlers may outlive the Watch.
};

}  // namespace penstock::net
