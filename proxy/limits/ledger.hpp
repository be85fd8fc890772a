#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "proxy/limits/client.hpp"
#include "proxy/limits/obstacle.hpp"
#include "proxy/net/task.hpp"

namespace penstock::limits {

/// A request for bytes from one limit, and how many were granted.
struct Draw {
  /// Bytes are taken ahead of their use, and may be spent for this long. They stay counted for as long beyond the
  /// period, so no window holds too many, whenever they are spent.
  Duration life() const {
    using namespace std::chrono_literals;
    if (limit->kind == policy::Limit::Kind::requests || limit->is_for_models()) return Duration::zero();
    return std::clamp<Duration>(Duration(limit->period) / 64, 50ms, 1s);
  }
  Error refusal(Obstacle::Kind kind, Duration wait) const {
    return Obstacle{kind, Terms::of(*limit, of_rule), wait, least}.error();
  }

  const policy::Limit* limit;
  bool of_rule;
  std::uint64_t least = 1;  // It is refused unless there is room for this much.
  std::uint64_t most = 0;   // It takes as much of this as there is room for.
  std::uint64_t taken = 0;
  std::int64_t receipt = 0;  // Tells the ledger where it counted `taken`.
};

/// Where use is counted over time: in memory, in files, or in a store that replicas share. Safe on any thread.
class Ledger {
 public:
  virtual ~Ledger() = default;

  /// Whether other processes see this limit's count. Then the ledger counts requests too, and is slow enough that
  /// bytes are taken from it in blocks.
  virtual bool is_shared(const policy::Limit& limit) const = 0;
  /// Makes all of the draws or none. They and the client must outlive the task.
  virtual net::Task<Status> take(std::vector<Draw*> draws, const Client& client) = 0;
  /// How much of the limit counts now. It may be more than the limit. The arguments must outlive the task.
  virtual net::Task<Result<std::uint64_t>> used(const policy::Limit& limit, const Client& client) = 0;
  /// Returns part of what a draw took. Never waits.
  virtual void give_back(const Draw& draw, const Client& client, std::uint64_t amount) = 0;
  /// Counts what has been used already, even past the limit. Never waits.
  virtual void charge(const Draw& draw, const Client& client, std::uint64_t amount) = 0;
};

}  // namespace penstock::limits
