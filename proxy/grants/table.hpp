#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"
#include "policy/base/secret.hpp"
#include "proxy/grants/grant.hpp"

namespace penstock::redaction {
class KnownSecrets;
}

namespace penstock::grants {

class Registry;

struct Terms {
  std::string tool;
  std::optional<Duration> ttl;  // Unset: until it is revoked.
  std::optional<IpAddress> source;
  Labels labels;
  std::string scope;  // As Grant::scope_text.
};

/// What is unset stays as it is.
struct Amendment {
  std::optional<Duration> ttl;  // From now.
  std::optional<bool> frozen;
};

struct Issued {
  GrantPtr grant;
  Secret token;  // The only whole copy.
};

/// A grant that is in no table yet.
struct Draft {
  std::shared_ptr<Grant> grant;
  Secret token;
};

Error table_is_full();
Error source_is_taken(const IpAddress& source, std::string_view holder);

/// The live grants. One per process, safe on any thread. The clock and the secrets must outlive it.
class Table {
 public:
  static constexpr std::size_t max_grants = 16384;
  static constexpr std::size_t max_labels = 16;
  static constexpr std::size_t max_label_name_size = 64;
  static constexpr std::size_t max_label_value_size = 256;

  /// Hears of each change. It runs on the thread that caused it, and may look grants up but not change them.
  using Observer = std::function<void(const GrantPtr&, Change)>;

  Table(const Clock& clock, redaction::KnownSecrets& secrets, Observer observer);
  ~Table();

  /// Fails with `overloaded` when full, else with `bad_request`; the status is 409 if the source has a grant.
  Result<Issued> create(const Terms& terms);
  /// The two halves of `create`, for a registry. `adopt` brings a grant that it has up to date, and ignores one that
  /// it has no room for or whose scope it cannot read.
  Result<Draft> draft(const Terms& terms) const;
  void adopt(const std::shared_ptr<Grant>& grant);
  /// Before any other thread uses the table: makes it a copy of the registry, through which all changes must then go.
  void copy_from(Registry& registry) { registry_ = &registry; }
  /// Null if the table stands alone.
  Registry* registry() const { return registry_; }

  /// Oldest first.
  std::vector<GrantPtr> list() const;
  /// False if no live grant has this id.
  bool revoke(std::string_view id);
  /// Null if no live grant has this id.
  GrantPtr amend(std::string_view id, const Amendment& amendment);
  /// Counts a refusal, and freezes the grant if that makes `count` of them within `period`. Gives whether it did.
  bool note_refusal(std::string_view id, std::size_t count, Duration period);
  /// Ends the grants whose time is up. Lookups do not wait for this, but the observer does.
  void expire();

  // Null unless the grant is live. Neither depends on how many there are.
  GrantPtr by_token(std::string_view token) const;
  GrantPtr by_source(const IpAddress& address) const;
  GrantPtr by_id(std::string_view id) const;
  /// The grant with this token, or the last one with this source, if it has ended. The last `max_grants` are
  /// remembered, without their scopes. One whose time is only just up may still have the state `live`.
  GrantPtr ended(std::string_view token) const;
  GrantPtr ended(const IpAddress& source) const;

 private:
  struct Indexes;

  Status scan_for(const Grant& grant, const Secret& token) const;
  void insert(const std::shared_ptr<Grant>& grant);
  void move_end(const std::shared_ptr<Grant>& grant, WallTime expiry, Instant deadline);
  void set_frozen(const std::shared_ptr<Grant>& grant, bool is_frozen);
  void end(std::string_view id, State state);
  void end_overdue();
  GrantPtr if_live(const GrantPtr& grant) const;

  const Clock& clock_;
  redaction::KnownSecrets& secrets_;
  Observer observer_;
  Registry* registry_ = nullptr;
  std::unique_ptr<Indexes> indexes_;
};

}  // namespace penstock::grants
