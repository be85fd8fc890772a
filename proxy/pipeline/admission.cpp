#include "proxy/pipeline/admission.hpp"

#include "proxy/grants/registry.hpp"
#include "proxy/grants/token.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/pipeline/meter.hpp"

namespace penstock::pipeline {
namespace {

net::Task<> turn_of(limits::Ticket& ticket) {
  const auto ready = std::make_shared<net::Signal>();
  ticket.when_ready([&loop = net::Loop::current(), weak = std::weak_ptr(ready)] {
    loop.post([weak] {
      if (const auto signal = weak.lock()) signal->notify();
    });
  });
  co_await ready->wait();
}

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
  if (const grants::GrantPtr& held = client.tenancy->grant(); held && !if_live(held)) return nullptr;
  grants::GrantPtr bound = services.grants.by_source(address);
  if (bound && listener.honours_grant(bound->tool)) return bound;
  return std::nullopt;
}

bool presents_token(const Client& client) { return client.login && grants::looks_like_token(client.login->token); }

bool grants_are_stale(const Services& services) {
  const grants::Registry* registry = services.grants.registry();
  return registry != nullptr && !registry->is_current();
}

std::uint64_t known_size_of(const http::RequestHead& request) {
  constexpr std::uint64_t beyond_any_budget = std::uint64_t{1} << 52U;
  return size_of(request) + std::min(request.content_length.value_or(0), beyond_any_budget);
}

}  // namespace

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
  const Result<const policy::Tool*> tool =
      snapshot.identifier.identify(listener, client.endpoint.address, login, client.uid, claim);
  if (!tool) return tool.error();
  return Identity{*tool, std::move(grant)};
}

Result<const policy::Tool*> identify(Services& services, const Client& client, Journal& journal) {
  if (client.turned_away) return *client.turned_away;
  if (!services.log.available()) {
    return Error{Reason::audit_unavailable, "the audit log cannot be written, and nothing passes unrecorded"};
  }
  Result<Identity> identity = identity_of(services, journal.snapshot(), client);
  if (grants_are_stale(services) && (identity ? identity->grant != nullptr : presents_token(client))) {
    return Error{Reason::store_unavailable, "the store that holds grants is unavailable; try again shortly", 0, 1};
  }
  if (!identity) return identity.error();
  services.tenants.move_in(*client.tenancy, identity->grant);
  journal.note_tool(*identity->tool);
  journal.note_grant(std::move(identity->grant));
  return identity->tool;
}

void Admission::refund() {
  ticket.refund();
  if (account) account->refund();
}

net::Task<Result<Admission>> reserve_limits(Services& services, const Client& client, const policy::Tool& tool,
                                            const policy::Rule& rule, const http::RequestHead* request) {
  const grants::GrantPtr& grant = client.tenancy->grant();
  const limits::Client counted = grant ? limits::Client(grant->number) : limits::Client(client.endpoint.address);
  limits::Ticket ticket = services.limiter.reserve(tool.limits, rule.limits, counted);
  if (ticket.state() == limits::Ticket::State::queued) {
    net::Task<> turn = turn_of(ticket);
    net::Task<> timeout = net::sleep_for(limits::queue_timeout);
    co_await net::first_of(turn, timeout);
    ticket.give_up();
  }
  if (ticket.state() != limits::Ticket::State::granted) co_return ticket.refusal().error;

  Admission admission{std::move(ticket), services.limiter.account_for(tool.limits, rule.limits, counted)};
  if (admission.account) {
    const Status opened = co_await admission.account->open(request != nullptr ? known_size_of(*request) : 0);
    if (!opened) {
      admission.refund();
      co_return opened.error();
    }
  }
  co_return std::move(admission);
}

}  // namespace penstock::pipeline
