#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "policy/load/machine.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/sandbox/files/logins.hpp"
#include "proxy/sandbox/files/placeholder.hpp"
#include "proxy/sandbox/files/trust.hpp"
#include "proxy/sandbox/files/view.hpp"
#include "proxy/sandbox/project/project.hpp"
#include "proxy/sandbox/runs/layer.hpp"

namespace penstock::sandbox {

/// Decides which files the command sees and may change, and reviews the project afterwards. It must outlive the
/// sandbox.
class FilePlan {
 public:
  struct Request {
    const policy::Policy& policy;
    const policy::Tool& tool;
    const policy::FileRules& flags;
    const LoginFiles& logins;
    bool all_files;
    std::string program;
    std::string log;
    std::vector<std::string> frozen;  // Files that penstock will write after the run.
    std::string scratch;              // See RunRecord. Empty if there is no state directory.
  };

  explicit FilePlan(const policy::Machine& machine) : machine_(machine), project_(machine) {}

  /// Call these two in order.
  Status make(const Request& request);
  Status finish(const TrustStores& stores);

  const View& view() const { return view_; }
  /// Empty if writes to the home cannot be kept.
  std::string layer() const { return layer_ ? layer_->path() : ""; }
  const std::string& ca_bundle() const { return ca_bundle_; }
  /// What to tell the user before the command starts.
  std::vector<std::string> notices() const;

  void note_start();
  /// What to tell the user once the command has ended.
  std::vector<std::string> review() const;

 private:
  void add_defaults(const Request& request);
  /// Where writes to the home land. Empty if they are not kept.
  std::string written_home() const;

  const policy::Machine& machine_;
  View view_{Access::writable};
  Project project_;
  std::optional<Layer> layer_;
  std::list<Placeholder> placeholders_;
  std::string ca_bundle_;
  std::vector<std::string> written_before_;  // The names in `written_home` at the start.
};

}  // namespace penstock::sandbox
