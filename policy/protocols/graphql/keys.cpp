#include "policy/base/text.hpp"
#include "policy/protocols/graphql/rule.hpp"
#include "policy/protocols/registry.hpp"

namespace penstock::policy {
namespace {

using namespace loader;

std::shared_ptr<ProtocolRule> read_graphql(const Node& node, const Fields& /*rule_fields*/, const Rule& scope) {
  const Fields fields(node, "graphql", {"mutations"});
  auto rule = std::make_shared<GraphqlRule>();
  const Node* mutations = fields.find("mutations");
  if (mutations == nullptr) return rule;
  for (const Node* item : read_list(*mutations)) {
    const std::string_view field = read_text(*item, "a mutation's name");
    if (!is_made_of(field, "_*")) {
      fail(item->position, "this is not the name of a field", "list top-level fields, as in [addComment, \"create*\"]");
    }
    if (!scope.methods.contains("POST")) {
      fail(item->position, "a mutation is sent by POST, which this rule does not allow", "add POST to 'methods'");
    }
    rule->mutations.emplace_back(field);
  }
  return rule;
}

bool stays_within(const Rule& inner, const Rule& outer) {
  const GraphqlRule& narrow = *inner.as<GraphqlRule>();
  const GraphqlRule& wide = *outer.as<GraphqlRule>();
  return globs_stay_within(narrow.mutations, wide.mutations);
}

}  // namespace

const Protocol graphql_protocol{.read = read_graphql, .stays_within = stays_within};

}  // namespace penstock::policy
