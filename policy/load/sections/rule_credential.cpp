#include "policy/load/sections/rule_credential.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/rules/credentials/aws_scope.hpp"
#include "policy/rules/paths/glob.hpp"
#include "policy/yaml/fields.hpp"

namespace penstock::policy::loader {
namespace {

using Kind = Injection::Kind;

bool may_use(const Credential& credential, const Context& context) {
  if (credential.tools.empty()) return !context.is_included;
  return matches_any_glob(credential.tools, context.tool);
}

std::shared_ptr<const Credential> find_credential(const Node& node, const Context& context) {
  if (node.is_map()) fail(node.position, "a rule only names its credential", "define it under 'credentials'");
  const std::string_view name = read_text(node, "a credential's name");
  if (const auto found = context.credentials.find(name); found != context.credentials.end()) {
    if (may_use(*found->second, context)) return found->second;
    fail(node.position, fmt::format("the tool {} may not use the credential {}", mention(context.tool), mention(name)),
         "the credential's 'tools', in the root policy, would have to list it");
  }
  std::vector<std::string_view> names;
  names.reserve(context.credentials.size());
  for (const auto& known : context.credentials) names.push_back(known.first);
  fail(node.position, fmt::format("unknown credential {}", mention(name)),
       names.empty() ? "define it under 'credentials'" : suggest(name, names));
}

std::string place_of(const Injection& how) {
  if (how.kind == Kind::header) return "the header " + lower_case(how.name);
  if (how.kind == Kind::query) return "the parameter " + how.name;
  if (how.kind == Kind::path) return "the path";
  return how.kind == Kind::client_certificate ? "the TLS handshake" : "the header authorization";
}

std::shared_ptr<const Credential> find_credentials(const Node& node, const Context& context) {
  if (!node.is_list()) return find_credential(node, context);
  Credential whole{.location = context.locate(node), .plaintext = true};
  std::map<std::string, std::string_view> places;
  for (const Node* item : read_filled_list(node, "credential")) {
    const Credential& part = *whole.parts.emplace_back(find_credential(*item, context));
    if (const auto [taken, is_free] = places.emplace(place_of(part.inject), part.name); !is_free) {
      fail(item->position,
           fmt::format("this and the credential {} both go in {}", mention(taken->second), taken->first),
           "give each its own 'inject'");
    }
    whole.name.append(whole.name.empty() ? "" : ",").append(part.name);
    whole.plaintext = whole.plaintext && part.plaintext;
    if (whole.hosts.empty()) whole.hosts = part.hosts;
  }
  if (whole.parts.size() == 1) return whole.parts.front();
  std::ranges::partition(whole.parts, [](const auto& part) { return part->inject.kind != Kind::sigv4; });
  return std::make_shared<const Credential>(std::move(whole));
}

void check_fits(const Credential& credential, const Rule& rule, const Node& node) {
  if (credential.hosts.empty() && rule.host.is_wildcard()) {
    fail(node.position, "this credential would go to every host that the wildcard matches",
         fmt::format("add 'hosts' to the credential on line {}", credential.location.line));
  }
  if (const Injection& how = credential.inject; how.kind == Kind::sigv4 && !rule.host.is_wildcard()) {
    const Result<AwsScope> scope = aws_scope_for(rule.host.to_string(), {how.region, how.service});
    if (!scope)
      fail(node.position, scope.error().message, fmt::format("the credential is on line {}", credential.location.line));
  }
}

}  // namespace

void attach_credential(const Node& node, std::vector<Rule>& rules, const Context& context) {
  const std::shared_ptr<const Credential> credential = find_credentials(node, context);
  for (Rule& rule : rules) {
    for (const Credential* each : credential->each()) check_fits(*each, rule, node);
    rule.credential = credential;
  }
}

}  // namespace penstock::policy::loader
