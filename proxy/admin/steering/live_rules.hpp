#pragma once

#include <algorithm>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "policy/load/machine.hpp"
#include "proxy/admin/steering/supervisor.hpp"
#include "proxy/pipeline/services.hpp"

namespace penstock::server {

struct RuleTerms {
  std::string rule;   // As typed.
  std::string tool;   // Empty: the grant's, or the one that a person would mean.
  std::string grant;  // Empty: for all of the tool's clients.
  std::optional<Duration> ttl;
  bool save = false;
  std::string decided_by;  // A JSON object.
};

struct LiveRule {
  std::string id;
  std::string text;
  std::string tool;
  grants::GrantPtr grant;  // May be null.
  std::optional<WallTime> expires_at;
  Instant deadline = Instant::max();
  std::string saved_to;  // Such a rule lasts only until the next reload, which brings it from the file.
  std::string warning;   // As of its adding.
  std::vector<policy::Rule> rules;
};

/// The allow rules that are added while the proxy runs, and the snapshot that they make with the loaded policy. They
/// come after the policy's own, in the order of their adding. Only `in_force` is for any thread but the supervisor's.
class LiveRules {
 public:
  static constexpr std::size_t capacity = 1000;
  static constexpr std::size_t max_text_size = 4096;

  /// It must all outlive the rules.
  struct Parts {
    const Clock& clock;
    const policy::Machine& machine;
    const grants::Table& grants;
    const redaction::KnownSecrets& secrets;
    Supervisor* supervisor;  // Null if nothing will be added.
    /// Set for a run, to its own tool. A run has one grant, so a rule for that is one for a tool.
    std::optional<std::string> run_tool;
    std::function<void(const audit::Record&)> write;
    std::function<void(const pipeline::SnapshotPtr&)> apply;
    /// Hears of each rule that a person adds or removes. May be empty.
    std::function<void(const LiveRule&, bool is_added)> on_change;
  };
  using Announcer = std::function<void(const pipeline::SnapshotPtr&)>;

  explicit LiveRules(Parts parts) : parts_(std::move(parts)) {}

  pipeline::SnapshotPtr in_force() const;
  const grants::Table& grants() const { return parts_.grants; }
  /// Oldest first.
  const std::vector<LiveRule>& list() const { return rules_; }

  /// `announce` sees the new snapshot just before it is applied. After an error, nothing has changed.
  Result<LiveRule> add(const RuleTerms& terms, const Announcer& announce = {});
  /// The snapshot that `add` would make. It changes nothing.
  Result<pipeline::SnapshotPtr> try_out(const RuleTerms& terms) const;
  Status remove(std::string_view id, std::string_view decided_by);
  /// Makes the changes that another process has made and recorded. Rules are the same if their tool, grant and text
  /// are. One keeps its id unless that has been used here.
  void copy(std::vector<LiveRule> added, const std::vector<LiveRule>& removed);
  /// How many ids have been used. It can only be raised.
  std::uint64_t ids_used() const { return added_; }
  void set_ids_used(std::uint64_t count) { added_ = std::max(added_, count); }
  /// Ends the rules whose time is up, or whose grant has ended.
  void expire();
  /// Moves the rules to a policy that has just been loaded, and ends those that do not fit it. The caller applies the
  /// result.
  pipeline::SnapshotPtr rebase(const pipeline::SnapshotPtr& loaded);

 private:
  Result<LiveRule> read(const RuleTerms& terms, std::string id) const;
  Status parse(LiveRule& rule) const;
  /// `from`, with the tools that `changed` concerns made anew from `rules`.
  Result<pipeline::SnapshotPtr> derive(const pipeline::Snapshot& from, const std::vector<LiveRule>& rules,
                                       const LiveRule& changed) const;
  Result<pipeline::SnapshotPtr> derive_all() const;
  void drop(std::size_t index, std::string_view action, std::string_view decided_by);
  void record(const LiveRule& rule, std::string_view action, std::string_view decided_by,
              std::string_view why = {}) const;
  void set(pipeline::SnapshotPtr snapshot);

  const Parts parts_;
  pipeline::SnapshotPtr loaded_;
  std::vector<LiveRule> rules_;
  std::uint64_t added_ = 0;
  mutable std::mutex mutex_;  // Guards the next.
  pipeline::SnapshotPtr in_force_;
};

}  // namespace penstock::server
