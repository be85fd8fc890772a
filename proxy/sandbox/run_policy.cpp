#include "proxy/sandbox/run_policy.hpp"

#include <algorithm>

#include "proxy/credentials/secret_reader.hpp"

namespace penstock::sandbox {

using policy::SecretRef;

void narrow(policy::Policy& policy, std::vector<policy::Tool> tools) {
  std::erase_if(policy.tools,
                [](const policy::Tool& tool) { return tool.is_included; });  // Their tokens are never masked.
  const std::vector<SecretRef> all = secrets_named(policy);
  std::erase_if(policy.credentials, [&](const auto& credential) {
    return std::ranges::none_of(tools, [&](const policy::Tool& tool) {
      return std::ranges::any_of(tool.allow, [&](const policy::Rule& rule) { return rule.adds(*credential); });
    });
  });
  for (policy::Tool& tool : tools) tool.matches.clear();
  policy.server.listen = {{.mode = policy::Listener::Mode::transparent, .tool = tools.front().name},
                          {.mode = policy::Listener::Mode::dns}};
  policy.tools = std::move(tools);
  policy.tests.clear();
  // The person at the terminal is told of refusals on exit, but cannot be told of approvals there.
  const auto may_freeze = [](const policy::Tool& tool) { return tool.freeze_after.has_value(); };
  if (auto& webhook = policy.server.webhook;
      webhook && ((webhook->on_approval && std::ranges::any_of(policy.tools, policy::asks_a_person)) ||
                  (webhook->on_freeze && std::ranges::any_of(policy.tools, may_freeze)))) {
    webhook->on_deny = webhook->on_secret = false;
  } else {
    webhook.reset();
  }
  if (policy.server.admin) policy.server.admin->token.reset();
  policy.server.replicas.clear();

  const std::vector<SecretRef> needed = secrets_named(policy);
  for (const SecretRef& secret : all) {
    if (std::ranges::count(needed, secret) == 0 && credentials::read_secret(secret)) {
      policy.redaction.values.push_back(secret);
    }
  }
}

}  // namespace penstock::sandbox
