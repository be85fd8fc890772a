#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>

#include "proxy/net/signal.hpp"

namespace penstock::net {

/// A count that changes as bytes get through. Empty when none are waiting to.
using Progress = std::optional<std::uint64_t>;

/// How long bytes whose sender has gone are kept while none of them move.
inline constexpr std::chrono::seconds longest_stall(30);

inline Progress combined(Progress one, Progress other) { return one && other ? *one + *other : one ? one : other; }

/// While it lives, its thread may hold bytes that their sender takes for sent, and that stopping would lose.
class Upload : public Linked {
 public:
  explicit Upload(std::function<Progress()> measure);
  Upload(const Upload&) = delete;

  Progress progress() const { return measure_(); }
  static Progress progress_on_this_thread();

 private:
  std::function<Progress()> measure_;
};

}  // namespace penstock::net
