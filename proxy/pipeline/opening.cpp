#include "proxy/pipeline/opening.hpp"

#include "policy/decide/binding.hpp"
#include "policy/decide/decision.hpp"
#include "proxy/http/drain.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/pipeline/admit/admission.hpp"
#include "proxy/pipeline/admit/identity.hpp"
#include "proxy/pipeline/ask/question_step.hpp"
#include "proxy/pipeline/not_http.hpp"
#include "proxy/pipeline/read_hello.hpp"

namespace penstock::pipeline {
namespace {

constexpr Duration first_byte_timeout = std::chrono::seconds(30);
constexpr Duration wait_for_http = std::chrono::seconds(2);

/// Clients hide the body of a refused CONNECT. Where HTTP will follow, the refusal waits for the request inside.
bool carries_http(std::uint16_t port) { return port == 443 || port == 80; }

/// Of the refusals of a client that is not let in, those that are not for strangers.
bool is_worth_reading(const Error& error) {
  const bool is_of_a_grant = error.reason == Reason::grant_revoked || error.reason == Reason::grant_expired ||
                             error.reason == Reason::grant_frozen;
  return status_of(error.reason) == 503 || (is_of_a_grant && error.status != 407);
}

bool starts_like_http(std::string_view bytes) {
  const std::size_t method_size = bytes.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  return !bytes.empty() && method_size != 0 && (method_size == std::string_view::npos || bytes[method_size] == ' ');
}

/// Neither TLS nor HTTP. The wait is short, or a client that waits for the server to speak first would hang.
net::Task<bool> is_raw(net::Stream& stream) {
  if (stream.input().empty()) co_await net::within(wait_for_http, stream.fill());
  co_return !net::starts_like_tls(stream.input().view()) && !starts_like_http(stream.input().view());
}

/// The destination as far as the route knows it, if an opaque rule has it. Before any TLS, only `tcp` counts.
std::optional<Authority> opaque_target(const policy::Tool& tool, const Route& route) {
  std::optional<Host> host = route.named_host();
  if (!host || (!route.port && !route.tls)) return std::nullopt;
  const std::uint16_t port = route.port.value_or(443);
  const policy::Rule* rule = policy::find_opaque_rule(tool, *host, port);
  if (rule == nullptr || (rule->mode == policy::Mode::passthrough && !route.tls)) return std::nullopt;
  return Authority{std::move(*host), port};
}

}  // namespace

net::Task<Status> Opening::admit(Result<Authority> target) {
  if (must_learn_grant(context_->services, arrival_.client)) co_await learn_grant(context_->services);
  const Result<const policy::Tool*> tool = identify(*context_);
  if (!target) co_return tool ? target.error() : tool.error();
  Route route{.host = target->host, .port = target->port};
  context_->record.note_route(route);
  Status decided;
  if (tool) {
    decided = co_await decide(**tool, *target);
  } else if (is_worth_reading(tool.error()) && carries_http(target->port)) {
    context_->record.fail(tool.error());
  } else {
    decided = tool.error();
  }
  if (decided) arrival_.route = std::move(route);
  co_return decided;
}

net::Task<Status> Opening::decide(const policy::Tool& tool, Authority target) {
  const policy::Decision decision =
      policy::decide_destination(requester_of(tool, context_->grant), target.host, target.port);
  enforces_ = tool.enforce;
  const bool is_opaque = policy::find_opaque_rule(tool, target.host, target.port) != nullptr;
  if (decision.allowed() && !is_opaque) co_return Status();
  // What there is to ask depends on what the client sends.
  if (tool.ask && decision.lacks_a_rule() && !carries_http(target.port)) co_return Status();
  context_->record.note_decision(decision);
  if (decision.refusal) {
    if (is_opaque || !carries_http(target.port)) co_return *decision.refusal;
    context_->record.fail(*decision.refusal);
    co_return Status();
  }
  tunnel_ = std::make_unique<Tunnel>(*context_, *decision.rule, std::move(target));
  co_return co_await tunnel_->open();
}

net::Task<bool> Opening::serve(net::Stream& stream) {
  if (tunnel_) {
    co_await carry(stream);
    co_return false;
  }
  if (const bool asked = co_await ask_if_raw(stream); asked) co_return false;
  if (!enforces_) {
    if (const bool carried = co_await carry_if_raw(stream); carried) co_return false;
  }
  co_return co_await listen(stream);
}

net::Task<bool> Opening::serve_unasked(net::Stream& stream, Route route) {
  arrival_.route = std::move(route);
  const Result<const policy::Tool*> tool = identify(*context_);
  std::optional<Authority> target = tool ? opaque_target(**tool, *arrival_.route) : std::nullopt;
  if (!target) {
    if (const bool asked = co_await ask_if_raw(stream); asked) co_return false;
    if (const bool refused = co_await refuse_if_stale_and_silent(stream); refused) co_return false;
    if (tool && arrival_.route->host) {
      const bool refused = co_await refuse_early(**tool, stream);
      if (refused) co_return false;
    }
    if (tool && !(*tool)->enforce) {
      if (const bool carried = co_await carry_if_raw(stream); carried) co_return false;
    }
    if (const bool spoke = co_await listen(stream); !spoke) co_return false;
    if (tool) target = opaque_target(**tool, *arrival_.route);
    if (!target) co_return true;
  }

  context_->record.write_only_on_failure(false);
  context_->record.note_route(*arrival_.route);
  const Status opened = co_await decide(**tool, *target);
  // A protocol's client speaks first, and can then be told why not.
  if (!opened && policy::find_opaque_rule(**tool, target->host, target->port)->protocol) co_await is_raw(stream);
  co_await carry(stream, opened);
  co_return false;
}

net::Task<bool> Opening::refuse_if_stale_and_silent(net::Stream& stream) {
  const Route& route = *arrival_.route;
  if (!route.unknown_address || carries_http(*route.port)) co_return false;
  if (stream.input().empty()) co_await net::within(wait_for_http, stream.fill());
  if (!stream.input().empty()) co_return false;
  co_await refuse_other_protocol(*context_, stream, arrival_.route);
  co_return true;
}

net::Task<bool> Opening::refuse_early(const policy::Tool& tool, net::Stream& stream) {
  const Route& route = *arrival_.route;
  const policy::Decision decision =
      policy::decide_destination(requester_of(tool, context_->grant), *route.host, *route.port);
  if (decision.allowed()) co_return false;
  context_->record.note_route(route);
  context_->record.note_decision(decision);
  context_->record.fail(*decision.refusal);
  if (carries_http(*route.port)) co_return false;
  if (const bool raw = co_await is_raw(stream); !raw) co_return false;
  co_await carry(stream, *decision.refusal);
  co_return true;
}

net::Task<bool> Opening::ask_if_raw(net::Stream& stream) {
  const Route& route = *arrival_.route;
  const policy::Tool* tool = context_->tool;
  if (tool == nullptr || !tool->ask || !route.host || !route.port || carries_http(*route.port)) co_return false;
  const Authority target{*route.host, *route.port};
  if (!policy::decide_destination(context_->requester(), target.host, target.port).lacks_a_rule()) co_return false;
  if (const bool raw = co_await is_raw(stream); !raw) co_return false;

  context_->record.note_route(route);
  const policy::Query query{target.host, target.port, false};
  const Question question{query};
  Status opened = co_await ask_if_unmatched(question, *context_);
  if (opened) {
    const policy::Decision decision = policy::decide_destination(context_->requester(), target.host, target.port);
    context_->record.note_decision(decision);
    if (decision.refusal) {
      opened = *decision.refusal;
    } else if (!decision.rule->is_opaque()) {
      opened =
          Error{Reason::bad_request,
                "the connection is neither TLS nor HTTP; its rule needs `mode: tcp`, or `postgres` for PostgreSQL"};
    } else {
      tunnel_ = std::make_unique<Tunnel>(*context_, *decision.rule, target);
      opened = co_await tunnel_->open();
    }
  }
  co_await carry(stream, opened);
  co_return true;
}

net::Task<bool> Opening::carry_if_raw(net::Stream& stream) {
  const Route& route = *arrival_.route;
  const std::optional<Host> host = route.named_host();
  if (!host || !route.port || carries_http(*route.port)) co_return false;
  const Result<const policy::Tool*> tool = identify(*context_);
  if (!tool) co_return false;
  const policy::Decision decision = policy::decide_destination(context_->requester(), *host, *route.port);
  if (!decision.waived || policy::needs_inspection(context_->requester(), *host, *route.port)) co_return false;
  if (const bool raw = co_await is_raw(stream); !raw) co_return false;

  context_->record.note_decision(decision);
  tunnel_ = std::make_unique<Tunnel>(*context_, *decision.rule, Authority{*host, *route.port});
  const Status opened = co_await tunnel_->open();
  co_await carry(stream, opened);
  co_return true;
}

net::Task<bool> Opening::listen(net::Stream& stream) {
  context_->record.write_only_on_failure();
  if (stream.input().empty()) co_await http::await_client(stream, first_byte_timeout);
  if (!net::starts_like_tls(stream.input().view())) co_return !stream.input().empty();
  Result<net::ClientHello> hello = co_await read_hello(stream);
  if (!hello) {
    context_->record.note_route(*arrival_.route);
    context_->record.fail(hello.error());
    co_return false;
  }
  arrival_.route->tls = true;
  arrival_.route->server_name = std::move(hello->server_name);
  co_return true;
}

net::Task<> Opening::carry(net::Stream& stream, Status opened) {
  if (opened) {
    const Status carried = co_await tunnel_->carry(stream);
    co_return carried ? context_->record.complete() : context_->record.fail(carried.error());
  }
  context_->record.fail(opened.error());
  const Authority server{*arrival_.route->named_host(), arrival_.route->port.value_or(0)};
  net::Task<bool> telling = tell_in_its_own_protocol(*context_, stream, server, opened.error());
  if (const bool told = co_await telling; !told) stream.wire().reset_on_close();
}

}  // namespace penstock::pipeline
