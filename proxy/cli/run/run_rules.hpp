#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "policy/redaction/detector_set.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/run/own_credentials.hpp"
#include "proxy/sandbox/files/view.hpp"
#include "proxy/server/settings/policy_file.hpp"

namespace penstock::cli {

/// A run's policy: the user's, with the run's flags and its own credentials, at the start and at each reload.
class RunRules {
 public:
  /// The policy as it was written, and the run's tools: its own, and then those that a program enters.
  struct Chosen {
    policy::Policy policy;
    std::vector<policy::Tool> tools;
  };

  /// The arguments must outlive it.
  RunRules(const Options& options, const policy::Machine& machine, OwnCredentials& own);

  Result<Chosen> load_first();
  /// What the proxy is to enforce. It reads secrets, so call it only once the sandbox has been made.
  policy::Policy enforce_first(Chosen chosen, std::string log);

  bool is_built_in() const { return !path_; }
  /// As they were at the start, with only their names, `match`, `files` and `env`.
  const std::vector<policy::Tool>& outlines() const { return outlines_; }

  /// Call it once the view is finished.
  void note_view(const sandbox::View& view);
  /// Whether the command may have had a hand in the file. A mount guards the file that was there at the start, and one
  /// that takes its place in a writable directory is open for a moment.
  bool is_suspect();
  bool has_changed() { return file_.has_settled_change(); }
  /// Fails if it asks for what can be arranged only before the command starts.
  Result<policy::Policy> load_again();
  Result<std::string> save_rule(std::string_view tool, const std::string& rule) const {
    return file_.save_rule(tool, rule, agent_preset_);
  }

 private:
  Result<Chosen> choose(Result<policy::Policy> loaded);
  Status add_agent_preset(policy::Tool& tool, const policy::Policy& policy);
  Status add_other_tools(std::vector<policy::Tool>& tools, const policy::Policy& policy) const;
  Status check_is_arranged(const Chosen& chosen) const;
  policy::Policy enforce(Chosen chosen) const;

  const RunOptions& wanted_;
  const policy::Machine& machine_;
  OwnCredentials& own_;
  std::optional<std::string> path_;
  server::PolicyFile file_;  // Made before the first load, so that no edit falls between the two.
  std::optional<std::string> tool_name_;
  std::string_view agent_preset_;  // What the built-in policy gained for this command, if anything.

  // As they were at the start.
  std::set<std::string> guarded_;
  std::vector<policy::Tool> outlines_;
  std::vector<std::string> files_;        // The policy's, and those that it includes.
  std::map<std::string, ino_t> exposed_;  // Those of them beside which the command can write.
  bool was_replaced_ = false;
  std::string log_;
  decltype(redaction::DetectorChoice::values) project_secrets_;
};

}  // namespace penstock::cli
