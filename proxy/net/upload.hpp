#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "proxy/net/signal.hpp"

namespace penstock::net {

/// A count that changes as bytes get through. Empty when none are waiting to.
using Progress = std::optional<std::uint64_t>;

inline Progress combined(Progress one, Progress other) { return one && other ? *one + *other : one ? one : other; }

/// While it lives, its thread may hold bytes that their sender takes for sent, and that stopping would lose.
class Upload : public Linked {
 public:
  explicit Upload(std::function<Progress()> measure);
  Upload(const Upload&) = delete;

  static Progress progress_on_this_thread();

 private:
  std::function<Progress()> measure_;
};

}  // namespace penstock::net
