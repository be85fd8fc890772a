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
struct Digest;

struct Terms {
  std::string tool;
  std::optional<Duration> ttl;  // Unset: until it is revoked.
  std::optional<IpAddress> source;
  Labels labels;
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

  /// Hears of each grant twice: when it is made, and when it has ended. It runs on the thread that caused either, and
  /// may look grants up but not change them.
  using Observer = std::function<void(const GrantPtr&)>;

  Table(const Clock& clock, redaction::KnownSecrets& secrets, Observer observer);
  ~Table();

  /// Fails with `overloaded` when full, else with `bad_request`; the status is 409 if the source has a grant.
  Result<Issued> create(const Terms& terms);
  /// The two halves of `create`, for a registry. `adopt` ignores a grant that it has, or has no room for.
  Result<Draft> draft(const Terms& terms) const;
  void adopt(const std::shared_ptr<Grant>& grant, const Digest& digest);
  /// Before any other thread uses the table: makes it a copy of the registry, through which all changes must then go.
  void copy_from(Registry& registry) { registry_ = &registry; }
  /// Null if the table stands alone.
  Registry* registry() const { return registry_; }

  /// Oldest first.
  std::vector<GrantPtr> list() const;
  /// False if no live grant has this id.
  bool revoke(std::string_view id);
  /// Ends the grants whose time is up. Lookups do not wait for this, but the observer does.
  void expire();

  // Null unless the grant is live. Neither depends on how many there are.
  GrantPtr by_token(std::string_view token) const;
  GrantPtr by_source(const IpAddress& address) const;

 private:
  struct Indexes;

  Status scan_for(const Grant& grant, const Secret& token) const;
  void insert(const std::shared_ptr<Grant>& grant, const Digest& digest);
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
