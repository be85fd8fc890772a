#include "proxy/pipeline/admit/identity.hpp"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "proxy/grants/registry.hpp"
#include "proxy/grants/token.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::pipeline {
namespace {

/// Unset if no grant is in play. Null if the client relies on one that is wrong or has ended.
std::optional<grants::GrantPtr> grant_of(const Services& services, const policy::Listener& listener,
                                         const Client& client) {
  const auto if_live = [](const grants::GrantPtr& grant) {
    return grant && grant->is_live(net::Loop::current().now()) ? grant : nullptr;
  };
  if (services.standing_grant) return if_live(services.standing_grant);

  const IpAddress& address = client.endpoint.address;
  if (const std::optional<Login>& login = client.login; login && grants::looks_like_token(login->token)) {
    if (!login->grant) login->grant = services.grants.by_token(login->token);
    grants::GrantPtr grant = if_live(login->grant);
    if (!grant || grant->tool != login->tool || grant->source.value_or(address) != address) return nullptr;
    if (listener.honours_grant(grant->tool)) return grant;
  } else if (login && !listener.tool) {
    return std::nullopt;
  }

  // A connection that is about to be closed must not become another tool's, or the next grant's, meanwhile.
  if (const grants::GrantPtr& held = client.grant_binding->grant(); held && !if_live(held)) return nullptr;
  grants::GrantPtr bound = services.grants.by_source(address);
  if (bound && listener.honours_grant(bound->tool)) return bound;
  return std::nullopt;
}

bool presents_token(const Client& client) { return client.login && grants::looks_like_token(client.login->token); }

/// The refusal of a client that is not let in, saying so if that is because its grant has ended.
Error with_cause(const Error& refusal, RequestContext& context) {
  const Services& services = context.services;
  const Client& client = context.client;
  grants::GrantPtr ended = client.login ? nullptr : services.grants.ended(client.endpoint.address);
  // Only a token is sure to be the task's own, so only then does the record name the grant.
  if (presents_token(client)) context.grant = ended = services.grants.ended(client.login->token);
  if (services.standing_grant && services.standing_grant->state != grants::State::live) ended = services.standing_grant;
  if (!ended) return refusal;
  const bool has_expired = ended->state != grants::State::revoked;
  // git sends its login only after a 407, and the address may be a new sandbox's by now.
  const bool may_yet_log_in = !client.login && refusal.reason == Reason::proxy_auth_required;
  return {has_expired ? Reason::grant_expired : Reason::grant_revoked,
          fmt::format("this sandbox's grant {}, so it has no network; trying again will not help",
                      has_expired ? "has expired" : "was revoked"),
          may_yet_log_in ? 407 : 0};
}

bool grants_are_stale(const Services& services) {
  const grants::Registry* registry = services.grants.registry();
  return registry != nullptr && !registry->is_current();
}

}  // namespace

Status check_not_frozen(const grants::GrantPtr& grant) {
  if (!grant || !grant->is_frozen) return {};
  return Error{Reason::grant_frozen,
               fmt::format("this sandbox's grant is frozen, until a person runs `penstock grant thaw {}`", grant->id)};
}

bool must_learn_grant(const Services& services, const Client& client) {
  if (services.grants.registry() == nullptr) return false;
  if (!presents_token(client)) return grants_are_stale(services) && services.grants.by_source(client.endpoint.address);
  if (!client.login->grant) client.login->grant = services.grants.by_token(client.login->token);
  return !client.login->grant || grants_are_stale(services);
}

net::Task<> learn_grant(const Services& services) {
  // A failure leaves the grants stale, which `identify` reports.
  [[maybe_unused]] const Status learnt = co_await services.grants.registry()->catch_up();
}

Result<Identity> identity_of(const Services& services, const Snapshot& snapshot, const Client& client) {
  const policy::Listener& listener = snapshot.policy.server.listen[client.listener];
  if (client.find_uid && snapshot.identifier.needs_uid(listener)) client.uid = std::exchange(client.find_uid, {})();
  std::optional<policy::ProxyLogin> login;
  if (client.login) login = {client.login->tool, client.login->token};
  std::optional<grants::GrantPtr> found = grant_of(services, listener, client);
  grants::GrantPtr grant = found ? std::move(*found) : nullptr;
  std::optional<policy::GrantClaim> claim;
  if (found) claim = grant ? policy::GrantClaim{true, grant->tool} : policy::GrantClaim{};
  if (grant && grant == services.standing_grant && snapshot.policy.tools.size() > 1) {
    if (!client.program) return Error{Reason::unknown_tool, "the program that made this connection is not known"};
    claim = {true, client.program->tool};
  }
  const Result<const policy::Tool*> tool =
      snapshot.identifier.identify(listener, client.endpoint.address, login, client.uid, claim);
  if (!tool) return tool.error();
  const policy::Tool& in_force = snapshot.amended(**tool, grant ? std::string_view(grant->id) : "");
  return Identity{&in_force, std::move(grant)};
}

Result<const policy::Tool*> identify(RequestContext& context) {
  Services& services = context.services;
  const Client& client = context.client;
  if (client.turned_away) return *client.turned_away;
  if (!services.log.available()) {
    return Error{Reason::audit_unavailable, "the audit log cannot be written, and nothing passes unrecorded"};
  }
  Result<Identity> identity = identity_of(services, *context.snapshot, client);
  if (grants_are_stale(services) && (identity ? identity->grant != nullptr : presents_token(client))) {
    return Error{Reason::store_unavailable, "the store that holds grants is unavailable; try again shortly", 0, 1};
  }
  if (!identity) return with_cause(identity.error(), context);
  services.grant_bindings.bind(*client.grant_binding, identity->grant);
  client.memory_binding->assign(*identity->tool, identity->grant);
  if (context.account() != client.memory_binding->account()) context.memory.move_to(client.memory_binding->account());
  context.tool = identity->tool;
  context.grant = std::move(identity->grant);
  context.with_grant_limits.clear();
  if (context.grant && context.grant->scope && !context.grant->scope->rules.limits.empty()) {
    context.with_grant_limits = context.grant->scope->rules.limits;
    std::ranges::copy(context.tool->limits, std::back_inserter(context.with_grant_limits));
  }
  if (Status thawed = check_not_frozen(context.grant); !thawed) return thawed.error();
  return identity->tool;
}

}  // namespace penstock::pipeline
