#include "proxy/pipeline/admission.hpp"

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

}  // namespace

Result<const policy::Tool*> identify(Services& services, const Client& client, Journal& journal) {
  if (client.turned_away) return *client.turned_away;
  if (!services.log.available()) {
    return Error{Reason::audit_unavailable, "the audit log cannot be written, and nothing passes unrecorded"};
  }
  std::optional<policy::ProxyLogin> login;
  if (client.login) login = {client.login->tool, client.login->token};
  Result<const policy::Tool*> tool =
      services.snapshot.identifier.identify(client.listener, client.endpoint.address, login, client.uid);
  if (tool) journal.note_tool(**tool);
  return tool;
}

net::Task<Result<limits::Ticket>> reserve_limits(Services& services, const Client& client, const policy::Tool& tool,
                                                 const policy::Rule& rule) {
  limits::Ticket ticket = services.limiter.reserve(tool.limits, rule.limits, client.endpoint.address);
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
