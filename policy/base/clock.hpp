#pragma once

#include <chrono>

namespace penstock {

using Duration = std::chrono::steady_clock::duration;
using Instant = std::chrono::steady_clock::time_point;
using WallTime = std::chrono::system_clock::time_point;

/// The one source of time, so that tests can move it. Safe on any thread.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant now() const = 0;
  virtual WallTime wall_time() const = 0;
};

const Clock& system_clock();

}  // namespace penstock
