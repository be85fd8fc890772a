#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "policy/base/address.hpp"
#include "policy/base/clock.hpp"

namespace penstock::grants {

using Labels = std::map<std::string, std::string>;

enum class State { live, revoked, expired };

/// A short-lived pass for one task. Only the atomics ever change, each once, so any thread may read it.
struct Grant {
  std::uint64_t number = 0;  // Random.
  std::string id;            // The number in hex.
  std::string tool;
  std::optional<IpAddress> source;
  std::string labels;  // A JSON object, masked. Empty if there are none.
  WallTime created_at;
  std::optional<WallTime> expires_at;
  Instant deadline = Instant::max();
  std::atomic<State> state = State::live;
  /// Whether the scanner knows its token. Another replica's is learnt when a client first presents it.
  mutable std::atomic<bool> is_scanned_for = false;

  /// False from the deadline on, even before the table has noticed.
  bool is_live(Instant now) const { return state == State::live && now < deadline; }
};

using GrantPtr = std::shared_ptr<const Grant>;

}  // namespace penstock::grants
