#pragma once

#include "policy/load/amend/rule_choices.hpp"
#include "proxy/admin/steering/live_rules.hpp"

namespace penstock::server {

/// What the routes that change the policy use. It must all outlive them.
struct Steering {
  Supervisor& supervisor;
  LiveRules& rules;
  const policy::RuleChooser& chooser;
  const redaction::KnownSecrets& secrets;
};

/// /v1/rules, /v1/choices and /v1/reload, as configs/admin.openapi.yaml describes them.
std::vector<Route> rule_routes(const Steering& steering);

}  // namespace penstock::server
