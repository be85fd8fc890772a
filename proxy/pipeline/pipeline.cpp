#include "proxy/pipeline/pipeline.hpp"

#include "policy/decision.hpp"
#include "proxy/http/codings/coding.hpp"
#include "proxy/http/websocket/handshake.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/until.hpp"
#include "proxy/pipeline/admission.hpp"
#include "proxy/pipeline/aws_request.hpp"
#include "proxy/pipeline/coded_body.hpp"
#include "proxy/pipeline/credential_step.hpp"
#include "proxy/pipeline/destination.hpp"
#include "proxy/pipeline/fragile.hpp"
#include "proxy/pipeline/permit.hpp"
#include "proxy/pipeline/refusal.hpp"
#include "proxy/pipeline/relay.hpp"
#include "proxy/pipeline/request_body.hpp"
#include "proxy/pipeline/request_fields.hpp"
#include "proxy/pipeline/screened_body.hpp"

namespace penstock::pipeline {
namespace {

using policy::websocket_method;
using redaction::Action;

Result<const policy::Rule*> decide(const policy::Tool& tool, const Destination& destination,
                                   const http::RequestHead& request, Journal& journal) {
  const std::vector<std::string_view> overrides = method_overrides(request.fields);
  policy::Decision decision = policy::decide(tool, {.host = destination.authority.host,
                                                    .port = destination.authority.port,
                                                    .tls = destination.tls,
                                                    .method = request.method,
                                                    .path = request.path(),
                                                    .method_overrides = overrides,
                                                    .has_body = request.has_body});
  journal.note_decision(decision);
  journal.note_content(request);
  if (!decision.allowed()) return std::move(*decision.refusal);
  journal.allow();
  return decision.rule;
}

/// What one rule sends to a host, a request under another rule might get back.
bool has_credential_for(const policy::Tool& tool, const Host& host) {
  bool found = false;
  tool.allow_index.for_host(host, [&](policy::RuleIndex::Positions positions) {
    for (const std::uint32_t position : positions) found = found || tool.allow[position].credential != nullptr;
  });
  return found;
}

net::Task<Status> pass(Services& services, const Arrival& arrival, http::RequestHead& request, http::ClientSide& client,
                       Journal& journal, Permit& permit) {
  const policy::Policy& policy = journal.snapshot().policy;

  // Identify and canonicalise. The record of a stranger's request still says where it was going.
  if (must_learn_grant(services, arrival.client)) co_await learn_grant(services);
  const Result<const policy::Tool*> identified = identify(services, arrival.client, journal);
  const Result<Destination> destination = destination_of(request, arrival.route);
  if (destination) journal.note_destination(destination->authority, destination->tls);
  if (!destination && arrival.route) journal.note_route(*arrival.route);
  if (!identified) co_return identified.error();
  if (!destination) co_return destination.error();
  if (!request.websocket && equals_ignoring_case(request.method, websocket_method)) {
    co_return Error{Reason::bad_request, "WEBSOCKET is not an HTTP method; send a GET with Upgrade: websocket"};
  }
  const policy::Tool& tool = **identified;
  const Host& host = destination->authority.host;
  if (request.stated_authority().empty()) request.host = destination->authority.to_string();

  // Decide.
  const Result<const policy::Rule*> decided = decide(tool, *destination, request, journal);
  if (!decided) co_return decided.error();
  const policy::Rule& rule = **decided;
  permit.note_allowed({destination->authority, destination->tls, tool, rule}, &request);

  // Scan the head, without what will not be sent anyway.
  request.fields.remove("Proxy-Authorization");
  if (request.websocket) request.fields.remove(http::websocket::extensions_field);
  if (rule.credential) remove_client_auth(request.fields, *rule.credential);
  std::unique_ptr<AwsRequest> aws;
  if (rule.credential && rule.credential->inject.kind == policy::Injection::Kind::sigv4) {
    aws = std::make_unique<AwsRequest>(request, client.body());
    if (Status signable = aws->open(rule.credential->inject, host); !signable) co_return signable;
  }
  Screen outbound(Direction::request, rule.request_redaction.value_or(policy.redaction.requests), services.secrets,
                  journal);
  if (Status clean = outbound.check(request, host); !clean) co_return clean;
  const Action on_response = rule.credential || has_credential_for(tool, host) ? Action::mask : Action::none;
  if (on_response != Action::none) {
    http::codings::offer_only_readable(request.fields, "Accept-Encoding");
    http::codings::offer_only_readable(request.fields, "grpc-accept-encoding");
  }
  RequestBody unscreened(journal.follow_request(request, aws ? aws->data() : client.body()), rule.credential.get());
  ScreenedBody body(unscreened);
  if (request.has_body) {
    const Nature nature = has_fragile_body(request) ? Nature::fragile : Nature::unknown;
    if (Status readable = body.open(request, outbound, nature); !readable) co_return readable;
  }

  // Reserve limits.
  Result<Admission> admission = co_await reserve_limits(services, arrival.client, tool, rule, &request);
  if (!admission) co_return admission.error();
  const Meters meters(admission->account.get());
  const std::uint64_t head_size = meters.up ? size_of(request) : 0;  // Without the credential.
  if (policy.audit.sync) {
    if (Status recorded = co_await journal.commit_begin(); !recorded) {
      admission->refund();
      co_return recorded;
    }
  }

  // Masking a compressed body changes its length, so the head waits for it.
  if (body.coded() != nullptr) {
    if (Status held = co_await body.coded()->hold(request, policy.upstream.timeouts.idle); !held) {
      admission->refund();
      co_return held;
    }
  }

  if (aws) {
    const Status prepared = co_await aws->prepare(body.source(), policy.upstream.timeouts.idle);
    if (!prepared) {
      admission->refund();
      co_return prepared;
    }
  }
  http::Source& outgoing = aws ? *aws : body.source();

  const upstream::Target target{destination->authority,
                                destination->tls,
                                tool,
                                rule,
                                request.websocket,
                                request.version == http::Version::http_2};
  const bool replayable = request.websocket || (!request.has_body && request.is_idempotent());
  for (auto reuse = replayable ? upstream::Reuse::freely : upstream::Reuse::if_checked;;
       reuse = upstream::Reuse::never) {
    // Resolve, check addresses, connect.
    const Result<upstream::Lease> lease = co_await services.pool.lease(target, reuse);
    if (!lease) {
      if (status_of(lease.error().reason) == 403) admission->refund();
      co_return lease.error();
    }
    journal.note_address(lease->address);
    if (Status kept = permit.note_address(lease->address); !kept) co_return kept;

    // Inject.
    CredentialStep credential(journal.snapshot().credentials, rule.credential.get(), tool, journal);
    if (rule.credential) {
      const Status obtained = co_await credential.obtain();
      if (!obtained) {
        admission->refund();
        co_return obtained;
      }
      if (aws) {
        aws->sign(credential.injection(), system_clock().wall_time());
      } else {
        inject(request, credential.injection());
      }
    }

    if (meters.up) {
      if (Status paid = co_await meters.up.charge_all(head_size); !paid) {
        admission->refund();
        co_return paid;
      }
    }

    // Relay. The matcher is taken after injection, so it knows a secret that has just changed.
    Screen inbound(Direction::response, on_response, services.secrets, journal);
    const Passage passage{request, outgoing,   client, *lease->side, outbound, inbound, policy.upstream.timeouts,
                          journal, credential, meters};
    net::Task<Status> relaying = relay(passage);
    const bool nothing_left_the_proxy = relaying.done() && journal.bytes_up() == 0;
    Status relayed = co_await relaying;
    // A budget that runs out sends what fitted, if only the head.
    const bool was_refused =
        !relayed && status_of(relayed.error().reason) < 500 && relayed.error().reason != Reason::budget_exhausted;
    if (was_refused && nothing_left_the_proxy) admission->refund();
    const bool pooled_connection_died =
        !relayed && relayed.error().reason == Reason::upstream_failed && lease->reused && !lease->side->has_answered();
    if (!pooled_connection_died || !replayable) co_return relayed;
  }
}

}  // namespace

net::Task<> run_exchange(Services& services, const Arrival& arrival, http::RequestHead& request,
                         http::ClientSide& client) {
  Journal journal(services, arrival.client, audit::Event::request);
  if (request.websocket) request.method = websocket_method;
  journal.note_request(request);
  Status passed;
  {
    Permit permit(services, arrival.client, journal);
    net::Task<Status> passing = pass(services, arrival, request, client, journal, permit);
    while (!passing.done() && passed) {
      co_await net::until(services.reloaded, passing);
      if (!passing.done()) passed = permit.review();
    }
    if (passing.done()) passed = passing.result();
  }
  if (passed) {
    journal.complete();
  } else {
    co_await refuse(services, passed.error(), request, client, journal);
  }
}

net::Task<> refuse(Services& services, Error error, const http::RequestHead& request, http::ClientSide& client,
                   Journal& journal) {
  journal.fail(error);
  journal.note_content(request);
  if (journal.has_responded() || !can_be_told(error.reason)) co_return;
  error.message = services.secrets.matcher()->masked_for_log(error.message);
  const Refusal refusal = make_refusal(error, request, journal.id());
  journal.note_status(refusal.head.status);
  client.send_head(refusal.head);
  if (refusal.head.has_body) client.write(refusal.body);
  client.finish({});
  co_await net::within(services.snapshot->policy.upstream.timeouts.idle, client.flush());
}

}  // namespace penstock::pipeline
