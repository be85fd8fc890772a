#include "proxy/admin/grant_routes.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/decide/identify.hpp"
#include "policy/protocols/coverage.hpp"
#include "proxy/admin/grant_terms.hpp"
#include "proxy/audit/write/record.hpp"
#include "proxy/grants/registry.hpp"
#include "proxy/net/socket.hpp"

namespace penstock::server {
namespace {

using policy::Listener;

/// Where a grant's holder could connect. A proxy listener is best, and then one that is the tool's own.
const Listener* choose_listener(const policy::Policy& policy, const grants::Terms& terms) {
  const auto rank = [](const Listener& each) {
    return std::pair(each.mode == Listener::Mode::proxy, each.tool.has_value());
  };
  const Listener* best = nullptr;
  for (const Listener& each : policy.server.listen) {
    const bool usable = terms.source ? each.serves(*terms.source) : each.mode == Listener::Mode::proxy;
    if (!usable || !each.honours_grant(terms.tool)) continue;
    if (best == nullptr || rank(each) > rank(*best)) best = &each;
  }
  return best;
}

/// For a listener that has every address: the one that faces its clients.
Endpoint address_to_dial(const Endpoint& endpoint, const Listener& listener, const std::optional<IpAddress>& source) {
  const auto& [bound, port] = endpoint;
  if (!bound.is_unspecified()) return endpoint;
  const IpAddress loopback = *IpAddress::parse(bound.is_v4() ? "127.0.0.1" : "::1");
  if (!source && listener.serves(loopback)) return {loopback, port};

  // Connecting a datagram socket sends nothing. It only asks for the route.
  net::SocketAddress client({source ? *source : listener.from.front().network(), port});
  const Descriptor probe(::socket(client.storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(probe.get(), SOL_SOCKET, SO_BROADCAST, &on, sizeof on);
  return {::connect(probe.get(), client.get(), client.size) == 0 ? net::local_endpoint(probe.get()).address : loopback,
          port};
}

boost::json::object grant_json(const grants::Grant& grant) {
  boost::json::object json{{"id", grant.id}, {"tool", grant.tool}};
  if (grant.source) json["source"] = grant.source->to_string();
  json["labels"] = stored_object(grant.labels);
  json["created_at"] = audit::format_time(grant.created_at);
  if (const std::optional<WallTime> end = grant.expires_at()) json["expires_at"] = audit::format_time(*end);
  for (const auto& member : stored_object(grant.scope_text)) json[member.key()] = member.value();
  json["frozen"] = grant.is_frozen.load();
  return json;
}

/// A budget that would count nothing must not look like a bound.
Status check_budgets(const grants::Grant& grant, const policy::Tool& tool) {
  const bool has_budget = grant.scope && std::ranges::any_of(grant.scope->rules.limits, &policy::Limit::is_for_models);
  if (!has_budget || policy::reads_model_calls(tool) || policy::reads_model_calls(grant.scope->rules)) return {};
  return Error{Reason::bad_request, "`tokens` and `spend` would count nothing, since no rule has `model`"};
}

/// Whether the holder of a grant that has no source could leave its login out, and still be the tool.
bool has_another_way_in(const policy::Policy& policy, const policy::Tool& tool) {
  return !tool.grant_only &&
         std::ranges::any_of(policy.server.listen, [&](const Listener& each) { return leads_to(each, tool); });
}

net::Task<Result<boost::json::object>> issue(const GrantRouteParts& parts, std::string_view body) {
  const Result<grants::Terms> terms = parse_grant_terms(body);
  if (!terms) co_return terms.error();
  const std::shared_ptr<const policy::Policy> in_force = parts.policy();
  const policy::Policy& policy = *in_force;
  const Result<const policy::Tool*> tool = policy.choose_tool(terms->tool);
  if (!tool) co_return Error{Reason::unknown_tool, tool.error().message, 400};
  if (!terms->scope.empty()) {
    const Result<grants::Draft> trial = parts.table.draft(*terms);
    if (const Status usable = trial ? check_budgets(*trial->grant, **tool) : trial.error(); !usable)
      co_return usable.error();
  }
  const Listener* listener = choose_listener(policy, *terms);
  if (listener == nullptr) {
    co_return Error{
        Reason::bad_request,
        terms->source ? fmt::format("no listener serves tool '{}' at {}; see the listeners' `from` and `tool`",
                                    terms->tool, terms->source->to_string())
                      : fmt::format("no proxy listener serves tool '{}', so its grants need a `source`", terms->tool)};
  }
  grants::Registry* registry = parts.table.registry();
  Result<grants::Issued> issued = Error{};
  if (registry != nullptr) {
    issued = co_await registry->create(*terms);
  } else {
    issued = parts.table.create(*terms);
  }
  if (!issued) co_return issued.error();

  boost::json::object json = grant_json(*issued->grant);
  if (!terms->scope.empty() && !terms->source && has_another_way_in(policy, **tool)) {
    json["warning"] = "a client can be this tool without a grant, and so without the scope; set `grant_only: true`";
  }
  json["token"] = issued->token.reveal();
  if (listener->mode == Listener::Mode::proxy) {
    const Endpoint bound = parts.endpoint_of(static_cast<std::size_t>(listener - policy.server.listen.data()));
    json["proxy_url"] = fmt::format("http://{}:{}@{}", percent_encode(terms->tool), issued->token.reveal(),
                                    address_to_dial(bound, *listener, terms->source).to_string());
  }
  co_return json;
}

net::Task<Reply> create(const GrantRouteParts& parts, std::string_view body) {
  const Result<boost::json::object> issued = co_await issue(parts, body);
  co_return issued ? json_reply(201, *issued) : error_reply(issued.error(), parts.secrets);
}

net::Task<Reply> revoke(const GrantRouteParts& parts, std::string_view id) {
  Result<bool> revoked = false;
  if (grants::Registry* registry = parts.table.registry()) {
    revoked = co_await registry->revoke(std::string(id));
  } else {
    revoked = parts.table.revoke(id);
  }
  if (!revoked) co_return error_reply(revoked.error(), parts.secrets);
  if (!*revoked)
    co_return error_reply(404, "not_found", "no live grant has this id; it may have expired or been revoked",
                          parts.secrets);
  co_return Reply{204};
}

net::Task<Reply> amend(const GrantRouteParts& parts, const Call& call) {
  const Result<grants::Amendment> amendment = parse_amendment(call.body);
  if (!amendment) co_return error_reply(amendment.error(), parts.secrets);
  Result<grants::GrantPtr> grant = nullptr;
  if (grants::Registry* registry = parts.table.registry()) {
    grant = co_await registry->amend(std::string(call.id), *amendment);
  } else {
    grant = parts.table.amend(call.id, *amendment);
  }
  if (!grant) co_return error_reply(grant.error(), parts.secrets);
  if (!*grant)
    co_return error_reply(404, "not_found", "no live grant has this id; it may have expired or been revoked",
                          parts.secrets);
  co_return json_reply(200, grant_json(**grant));
}

net::Task<Reply> list(const GrantRouteParts& parts) {
  if (grants::Registry* registry = parts.table.registry()) {
    const Status current = co_await registry->catch_up();
    if (!current) co_return error_reply(current.error(), parts.secrets);
  }
  boost::json::object json;
  boost::json::array& live = json["grants"].emplace_array();
  for (const grants::GrantPtr& grant : parts.table.list()) live.push_back(grant_json(*grant));
  co_return json_reply(200, json);
}

}  // namespace

std::vector<Route> grant_routes(const GrantRouteParts& parts) {
  return {
      {"POST", "/v1/grants", {}, [parts](const Call& call) { return create(parts, call.body); }},
      {"GET", "/v1/grants", {}, [parts](const Call& /*call*/) { return list(parts); }},
      {"PATCH", "/v1/grants/{id}", {}, [parts](const Call& call) { return amend(parts, call); }},
      {"DELETE", "/v1/grants/{id}", {}, [parts](const Call& call) { return revoke(parts, call.id); }},
  };
}

}  // namespace penstock::server
