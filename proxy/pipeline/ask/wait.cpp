#include "proxy/pipeline/ask/wait.hpp"

#include <fmt/format.h>

#include "proxy/http/drain.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/handover.hpp"
#include "proxy/net/until.hpp"

namespace penstock::pipeline {

using approvals::State;

net::Task<approvals::Outcome> await_person(approvals::Queue::Seat& seat, approvals::Request shown,
                                           RequestContext& context, const std::function<bool()>& is_changed) {
  const auto cause_to_withdraw = [&]() -> std::string_view {
    // With a store, the request can still be decided through the new process.
    const bool may_outstay = context.services.is_handing_over && context.policy().server.store;
    if (http::is_draining() && !may_outstay) return "the proxy is shutting down";
    return is_changed() ? "the policy was reloaded" : "";
  };
  approvals::Outcome outcome{.state = State::withdrawn, .message = std::string(cause_to_withdraw())};
  if (!outcome.message.empty()) co_return outcome;

  net::Handover<bool> decided;
  const Duration left =
      seat.ask(std::move(shown), context.policy().server.approval_timeout, [send = decided.sender()] { send(true); });
  net::Task<bool> decision = decided.value();
  net::Task<> expiry = net::sleep_for(left);
  net::Task<> drain = http::draining();
  while (!decision.done() && !expiry.done() && cause_to_withdraw().empty()) {
    if (drain.done()) {
      co_await net::until(context.services.reloaded, decision, expiry);
    } else {
      co_await net::until(context.services.reloaded, decision, expiry, drain);
    }
  }
  co_return seat.finish(cause_to_withdraw());
}

Error refusal_for(const approvals::Outcome& outcome, std::string_view need) {
  if (outcome.state == State::denied) {
    return {Reason::approval_denied,
            fmt::format("{}, and it was denied{}{}", need, outcome.message.empty() ? "" : ": ", outcome.message)};
  }
  if (outcome.state == State::expired) {
    return {Reason::approval_timeout, fmt::format("{}, and nobody decided within server.approval_timeout", need)};
  }
  return {Reason::approval_timeout,
          fmt::format("{}, and nobody had decided when {}; send it again", need, outcome.message)};
}

}  // namespace penstock::pipeline
