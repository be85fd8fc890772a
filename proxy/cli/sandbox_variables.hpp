#pragma once

#include <string>
#include <utility>
#include <vector>

#include "policy/load/machine.hpp"
#include "policy/redaction/matcher.hpp"
#include "policy/rules/policy.hpp"

namespace penstock::cli {

/// Names and values, each name once.
using Variables = std::vector<std::pair<std::string, std::string>>;

/// How a sandbox reaches the proxy.
struct ProxyAccess {
  std::string url;  // Empty where the traffic is redirected to a transparent listener.
  bool has_login = false;
};

/// What common clients need to use the proxy and trust `bundle_path`, then the placeholders for the tool's
/// credentials, then the tool's `env`. A later value replaces an earlier one.
Variables sandbox_variables(const policy::Tool& tool, const ProxyAccess& proxy, const std::string& bundle_path);

struct CommandEnvironment {
  policy::Environment variables;
  std::vector<std::string> withheld;  // The names of those that were left out because they hold secrets.
};

/// The environment of `run`'s command: the user's, without proxy settings and secrets, then `added`, then those of the
/// user's that `passed` names. A secret is a variable that `named` lists, or one in which `secrets` finds something.
CommandEnvironment command_environment(const policy::Environment& inherited,
                                       const std::vector<policy::SecretRef>& named, const redaction::Matcher& secrets,
                                       const Variables& added, const std::vector<std::string>& passed);

}  // namespace penstock::cli
