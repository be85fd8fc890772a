#pragma once

#include <memory>
#include <optional>
#include <string>

#include "proxy/console/activity.hpp"
#include "proxy/console/log_file.hpp"
#include "proxy/console/proxy_link.hpp"
#include "proxy/console/record_filter.hpp"
#include "proxy/console/refusals.hpp"
#include "proxy/net/task_group.hpp"
#include "proxy/sandbox/runs/run_record.hpp"

namespace penstock::console {

/// One log that the console follows, with its proxy for as long as that lives: a run, a file, or a `serve`,
/// whose log holds the records of its whole fleet. It starts to read as soon as it is made.
class Source {
 public:
  /// The lists of the page's State, to which each source adds.
  struct State {
    boost::json::array sources, replicas, sandboxes, waiting, refusals;
  };
  /// Whom a sandbox's rules are for.
  struct Owner {
    std::string tool;
    std::string grant;
  };

  Source(const sandbox::RunInfo& run, policy::Admin api);
  explicit Source(const policy::Admin& serve);
  Source(std::string id, const std::string& path, LogFile file);

  const std::string& id() const { return id_; }
  void note_end() { run_->is_live = false; }
  /// Null unless the proxy lives.
  const ProxyLink* link() const { return link_ && (!run_ || run_->is_live) ? &*link_ : nullptr; }
  /// Asks the proxy, and its fleet, what has changed.
  net::Task<> refresh_after_change();

  void describe(State& state, const policy::RuleChooser& chooser);
  /// The page's Page, as JSON.
  std::string records(const RecordFilter& filter, std::uint64_t after, std::optional<std::uint64_t> before,
                      std::size_t limit);
  /// Unset unless the id is of one of its sandboxes.
  std::optional<Owner> owner_of(std::string_view sandbox) const;

 private:
  net::Task<> follow();
  net::Task<> poll();
  net::Task<> refresh();
  net::Task<> fetch_records();
  net::Task<> poll_other_replicas();
  /// True if a refusal turned out to be allowed now.
  net::Task<bool> refresh_choices();
  void take(std::string_view line);
  bool is_its_own(const reports::Entry& entry) const { return !shares_its_log_ || entry.grant == run_->grant; }
  std::string sandbox_for(std::string_view tool, std::string_view grant) const;
  bool is_live(const Activity& activity) const;
  boost::json::object describe(const std::string& sandbox, const Activity& activity,
                               const boost::json::array& added) const;

  std::string id_;
  std::string name_;
  std::optional<sandbox::RunInfo> run_;
  bool shares_its_log_ = false;
  Result<LogFile> log_;
  std::optional<ProxyLink> link_;
  reports::EntryParser parser_;
  BoundedMap<Activity, 1000> activities_;  // By sandbox.
  Refusals refusals_;
  std::pair<std::string, WallTime> last_second_;  // Most records share theirs with the one before.
  net::TaskGroup tasks_;
};

}  // namespace penstock::console
