#include "proxy/admin/steering/watch_routes.hpp"

#include <algorithm>
#include <set>

#include "policy/base/usage.hpp"
#include "proxy/admin/service/terms.hpp"

namespace penstock::server {
namespace {

using policy::Limit;

constexpr std::size_t max_limits = 100;

struct Scoped {
  std::string_view scope;
  const Limit* limit;
};

/// Each counter once: the rules of a preset share theirs.
std::vector<Scoped> limits_of(const policy::Tool& tool, const grants::GrantPtr& grant) {
  std::vector<Scoped> found;
  std::set<std::string_view> keys;
  const auto add = [&](std::string_view scope, const std::vector<Limit>& limits) {
    for (const Limit& limit : limits) {
      if (found.size() < max_limits && keys.insert(limit.key).second)
        found.push_back({limit.layer == policy::Layer::tool ? scope : name_of(limit.layer), &limit});
    }
  };
  if (grant && grant->scope) add("grant", grant->scope->rules.limits);
  add("tool", tool.limits);
  for (const policy::Rule& rule : tool.allow) add(rule.id, rule.limits);
  return found;
}

boost::json::value amount_of(const Limit& limit, std::uint64_t count) {
  if (limit.kind == Limit::Kind::spend) return static_cast<double>(count) / micros_in_a_unit;
  return count;
}

net::Task<Reply> show_limits(pipeline::SnapshotPtr snapshot, limits::Limiter& limiter, const grants::Table& grants,
                             const redaction::KnownSecrets& secrets, std::string_view id) {
  const grants::GrantPtr grant = grants.by_id(id);
  const policy::Tool* tool = snapshot->policy.find_tool(grant ? std::string_view(grant->tool) : id);
  if (tool == nullptr) co_return error_reply(not_found("no live grant has this id, and no tool this name"), secrets);

  const limits::Client client(grant ? grant->number : 0);
  boost::json::array listed;
  for (const auto& [scope, limit] : limits_of(snapshot->amended(*tool, grant ? id : ""), grant)) {
    boost::json::object json{
        {"scope", scope}, {"kind", name_of(limit->kind)}, {"amount", amount_of(*limit, limit->count)}};
    if (limit->kind != Limit::Kind::concurrent) json["period"] = limit->period.count();
    if (grant || limit->per == Limit::Per::tool) {
      const Result<std::uint64_t> left = co_await limiter.left(*limit, client);
      if (left) json["left"] = amount_of(*limit, *left);
    }
    listed.push_back(std::move(json));
  }
  co_return json_reply(200, {{"limits", std::move(listed)}});
}

}  // namespace

Route limits_route(const LiveRules& rules, limits::Limiter& limiter, const grants::Table& grants,
                   const redaction::KnownSecrets& secrets) {
  return {"GET", "/v1/limits/{id}", {}, [&](const Call& call) {
            return show_limits(rules.in_force(), limiter, grants, secrets, call.id);
          }};
}

Route records_route(const audit::RecentLines& recent, const redaction::KnownSecrets& secrets) {
  return {"GET", "/v1/records/{id}", [&](const Call& call) {
            const std::optional<std::uint64_t> seq = parse_unsigned(call.id);
            if (!seq) return error_reply(bad_terms("give the `seq` of the last record that you have, or 0"), secrets);
            return Reply{200, recent.after(*seq), "application/jsonl"};
          }};
}

}  // namespace penstock::server
