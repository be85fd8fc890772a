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

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace penstock::net
