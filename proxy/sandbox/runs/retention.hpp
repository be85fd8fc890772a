#pragma once

#include <cstdint>
#include <string>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"

// How much of ended runs the state directory keeps. Nothing that a live run uses is ever removed.
namespace penstock::sandbox {

/// Whatever is past any of these goes, the longest unused first.
struct Bound {
  Duration age;
  std::size_t count = SIZE_MAX;
  std::uint64_t bytes = UINT64_MAX;
};

struct Retention {
  Bound runs;  // A run's record, with its log if that is in the state directory.
  Bound layers;
};

inline constexpr Retention default_retention{{std::chrono::days(30), 500, std::uint64_t{1} << 30U},
                                             {std::chrono::days(30), 64}};

struct Removed {
  std::size_t runs = 0;
  std::size_t layers = 0;
};

Result<Removed> prune(const std::string& state, const Retention& retention, WallTime now);
/// Whether it is time for a run to apply the default retention, which one does each hour. Asking resets the hour.
bool claim_pruning(const std::string& state, WallTime now);

}  // namespace penstock::sandbox
