#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "policy/load/machine.hpp"
#include "policy/rules/credentials/credential_sources.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/cli/sandbox_variables.hpp"
#include "proxy/sandbox/files/logins.hpp"

namespace penstock::cli {

struct AgentPreset;

/// The credentials that the presets of models and agents bring to one run, and what the command gets in their place.
class OwnCredentials {
 public:
  OwnCredentials(const policy::Machine& machine, std::string program)
      : machine_(machine), program_(std::move(program)) {}

  /// Leaves no rule of such a preset open to the sandbox's own key. What it finds joins the policy's secrets. Once the
  /// view is finished, it can only bring again what it has found before.
  Status bring(policy::Policy& policy, policy::Tool& tool);
  /// Call it once the view is finished, and before the proxy starts.
  void adapt_to(const sandbox::View& view);

  const Variables& variables() const { return variables_; }
  const sandbox::LoginFiles& files() const { return files_; }
  const std::vector<std::string>& notices() const { return notices_; }

 private:
  using CredentialPtr = std::shared_ptr<const policy::Credential>;

  /// For one preset, by the entrance of its rules.
  struct Found {
    CredentialPtr key;
    CredentialPtr login;
    CredentialPtr closed;
  };

  void find(const AgentPreset& preset, Found& found);
  CredentialPtr key_in_variable(const AgentPreset& preset);
  Result<CredentialPtr> saved_key(const AgentPreset& preset);
  Result<CredentialPtr> saved_login(const AgentPreset& preset);
  CredentialPtr from_file(std::string name, policy::LoginSource source, std::string_view header);
  void stand_in_for_key(const AgentPreset& preset, std::string_view variable);
  void guard(const AgentPreset& preset);

  const policy::Machine& machine_;
  std::string program_;
  std::map<std::string, Found> by_preset_;
  std::vector<policy::SecretRef> guarded_;
  bool is_settled_ = false;
  Variables variables_;
  sandbox::LoginFiles files_;
  std::vector<std::string> notices_;
  std::vector<std::shared_ptr<policy::SourceSettings>> saved_;
};

}  // namespace penstock::cli
