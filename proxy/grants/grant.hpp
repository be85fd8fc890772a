#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "policy/base/address.hpp"
#include "policy/base/clock.hpp"
#include "proxy/grants/token.hpp"

namespace penstock::policy {
struct Bounds;
}

namespace penstock::grants {

using Labels = std::map<std::string, std::string>;

enum class State { live, revoked, expired };

enum class Change { create, extend, freeze, thaw, revoke, expire };

/// The `action` of the record that tells of it.
constexpr std::string_view name_of(Change change) {
  constexpr std::string_view names[] = {"create", "extend", "freeze", "thaw", "revoke", "expire"};
  return names[static_cast<int>(change)];
}

/// A short-lived pass for one task. Once it is in a table only the atomics change, so any thread may read it.
struct Grant {
  std::uint64_t number = 0;  // Random.
  std::string id;            // The number in hex.
  std::string tool;
  std::optional<IpAddress> source;
  std::string labels;  // A JSON object, masked. Empty if there are none.
  WallTime created_at;
  Digest digest;           // Of its token.
  std::string scope_text;  // A JSON object with its `allow`, `deny` and `limits`. Empty if it has none.
  std::shared_ptr<const policy::Bounds> scope;
  std::atomic<WallTime> expiry = WallTime();  // The epoch: none.
  std::atomic<Instant> deadline = Instant::max();
  std::atomic<bool> is_frozen = false;
  std::atomic<bool> was_frozen = false;  // Ever. A copy that never was is out of date, and thaws nothing.
  std::atomic<State> state = State::live;
  /// Whether the scanner knows its token. Another replica's is learnt when a client first presents it.
  mutable std::atomic<bool> is_scanned_for = false;

  std::optional<WallTime> expires_at() const {
    return expiry.load() == WallTime() ? std::nullopt : std::optional(expiry.load());
  }
  /// False from the deadline on, even before the table has noticed.
  bool is_live(Instant now) const { return state == State::live && now < deadline.load(); }
};

using GrantPtr = std::shared_ptr<const Grant>;

}  // namespace penstock::grants
