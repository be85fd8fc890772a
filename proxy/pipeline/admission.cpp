#include "proxy/pipeline/admission.hpp"

#include "proxy/grants/token.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"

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
std::optional<grants::GrantPtr> grant_of(const Services& services, const Client& client) {
  const auto if_live = [](const grants::GrantPtr& grant) {
    return grant && grant->is_live(net::Loop::current().now()) ? grant : nullptr;
  };
  if (services.standing_grant) return if_live(services.standing_grant);

  const IpAddress& address = client.endpoint.address;
  if (const std::optional<Login>& login = client.login; login && grants::looks_like_token(login->token)) {
    if (!login->grant) login->grant = services.grants.by_token(login->token);
    grants::GrantPtr grant = if_live(login->grant);
    if (!grant || grant->tool != login->tool || grant->source.value_or(address) != address) return nullptr;
    if (client.listener.honours_grant(grant->tool)) return grant;
  } else if (login && !client.listener.tool) {
    return std::nullopt;
  }

  // A connection that is about to be closed must not become another tool's, or the next grant's, meanwhile.
  if (const grants::GrantPtr& held = client.tenancy->grant(); held && !if_live(held)) return nullptr;
  grants::GrantPtr bound = services.grants.by_source(address);
  if (bound && client.listener.honours_grant(bound->tool)) return bound;
  return std::nullopt;
}

}  // namespace

Result<const policy::Tool*> identify(Services& services, const Client& client, Journal& journal) {
  if (client.turned_away) return *client.turned_away;
  if (!services.log.available()) {
    return Error{Reason::audit_unavailable, "the audit log cannot be written, and nothing passes unrecorded"};
  }
  std::optional<policy::ProxyLogin> login;
  if (client.login) login = {client.login->tool, client.login->token};
  std::optional<grants::GrantPtr> found = grant_of(services, client);
  grants::GrantPtr grant = found ? std::move(*found) : nullptr;
  std::optional<policy::GrantClaim> claim;
  if (found) claim = grant ? policy::GrantClaim{true, grant->tool} : policy::GrantClaim{};
  Result<const policy::Tool*> tool =
      services.snapshot.identifier.identify(client.listener, client.endpoint.address, login, client.uid, claim);
  if (!tool) return tool;
  services.tenants.move_in(*client.tenancy, grant);
  journal.note_tool(**tool);
  journal.note_grant(std::move(grant));
  return tool;
}

net::Task<Result<limits::Ticket>> reserve_limits(Services& services, const Client& client, const policy::Tool& tool,
                                                 const policy::Rule& rule) {
  const grants::GrantPtr& grant = client.tenancy->grant();
  const limits::Client counted = grant ? limits::Client(grant->number) : limits::Client(client.endpoint.address);
  limits::Ticket ticket = services.limiter.reserve(tool.limits, rule.limits, counted);
  if (ticket.state() == limits::Ticket::State::queued) {
    net::Task<> turn = turn_of(ticket);
    net::Task<> timeout = net::sleep_for(limits::queue_timeout);
    co_await net::first_of(turn, timeout);
    ticket.give_up();
  }
  if (ticket.state() == limits::Ticket::State::granted) co_return std::move(ticket);
  limits::Refusal refusal = ticket.refusal();
  refusal.error.retry_after = static_cast<int>(refusal.retry_after.count());
  co_return std::move(refusal.error);
}

}  // namespace penstock::pipeline
