#include "policy/protocols/graphql/document.hpp"

#include <map>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "policy/protocols/graphql/parser.hpp"
#include "policy/protocols/unreadable.hpp"

namespace penstock::protocols {
namespace {

struct Fragment {
  const GraphqlDefinition* definition;
  std::size_t uses = 0;  // By other fragments.
  bool visited = false;
};

using Fragments = std::map<std::string_view, Fragment>;

bool is_fragment(const GraphqlDefinition& definition) { return definition.keyword == "fragment"; }

Result<Fragments> index_fragments(const std::vector<GraphqlDefinition>& definitions) {
  Fragments fragments;
  for (const GraphqlDefinition& each : definitions) {
    if (is_fragment(each) && !fragments.emplace(each.name, Fragment{&each}).second) {
      return unreadable(fmt::format("the GraphQL fragment {} is defined twice", quote(each.name)));
    }
  }
  for (const GraphqlDefinition& each : definitions) {
    for (const std::string_view spread : each.spreads) {
      const auto found = fragments.find(spread);
      if (found == fragments.end()) {
        return unreadable(fmt::format("the GraphQL fragment {} is not defined", quote(spread)));
      }
      if (is_fragment(each)) ++found->second.uses;
    }
  }
  return fragments;
}

/// Takes away unused fragments until none is left, or only cycles are. No recursion, as a chain may be long.
bool has_cycle(Fragments fragments) {
  std::vector<const GraphqlDefinition*> unused;
  for (const auto& [name, fragment] : fragments) {
    if (fragment.uses == 0) unused.push_back(fragment.definition);
  }
  for (std::size_t next = 0; next < unused.size(); ++next) {
    for (const std::string_view spread : unused[next]->spreads) {
      Fragment& used = fragments.at(spread);
      if (--used.uses == 0) unused.push_back(used.definition);
    }
  }
  return unused.size() != fragments.size();
}

/// Each fragment is visited once for the whole document, however often it is spread.
void add_top_fields(const GraphqlDefinition& mutation, Fragments& fragments, std::set<std::string>& fields) {
  for (std::vector pending{&mutation}; !pending.empty();) {
    const GraphqlDefinition& definition = *pending.back();
    pending.pop_back();
    for (const std::string_view field : definition.top_fields) fields.emplace(field);
    for (const std::string_view spread : definition.top_spreads) {
      Fragment& fragment = fragments.at(spread);
      if (!std::exchange(fragment.visited, true)) pending.push_back(fragment.definition);
    }
  }
}

}  // namespace

std::size_t GraphqlEffects::footprint() const {
  constexpr std::size_t node_size = 80;
  std::size_t size = 0;
  for (const std::set<std::string>* names : {&operations, &mutations}) {
    for (const std::string& name : *names) size += node_size + name.size();
  }
  return size;
}

Status read_graphql_document(std::string_view text, GraphqlEffects& effects) {
  const Result<std::vector<GraphqlDefinition>> definitions = parse_graphql(text);
  if (!definitions) return definitions.error();
  Result<Fragments> fragments = index_fragments(*definitions);
  if (!fragments) return fragments.error();
  if (fragments->size() == definitions->size()) return unreadable("the GraphQL document has no operation");
  if (has_cycle(*fragments)) return unreadable("the GraphQL document's fragments form a cycle");

  for (const GraphqlDefinition& each : *definitions) {
    if (is_fragment(each)) continue;
    effects.operations.insert(fmt::format("{}{}{}", each.keyword, each.name.empty() ? "" : " ", each.name));
    if (each.keyword == "mutation") add_top_fields(each, *fragments, effects.mutations);
    if (each.keyword == "subscription") effects.subscribes = true;
  }
  if (effects.operations.size() + effects.mutations.size() > max_graphql_parts) {
    return unreadable(fmt::format("the batch has over {} operations and mutations", max_graphql_parts));
  }
  return {};
}

Status check(const policy::GraphqlRule& rule, const GraphqlEffects& effects) {
  if (effects.subscribes) return Error{Reason::operation_not_allowed, "a GraphQL subscription cannot pass `graphql`"};
  for (const std::string& field : effects.mutations) {
    if (field == "__typename" || rule.permits_mutation(field)) continue;
    return Error{Reason::operation_not_allowed,
                 fmt::format("the GraphQL mutation {} is not in `graphql.mutations`", quote(field))};
  }
  return {};
}

}  // namespace penstock::protocols
