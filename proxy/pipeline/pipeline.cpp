#include "proxy/pipeline/pipeline.hpp"

#include "policy/binding.hpp"
#include "proxy/http/codings/coding.hpp"
#include "proxy/http/websocket/handshake.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/until.hpp"
#include "proxy/pipeline/admission.hpp"
#include "proxy/pipeline/approval_step.hpp"
#include "proxy/pipeline/aws_request.hpp"
#include "proxy/pipeline/credential_step.hpp"
#include "proxy/pipeline/destination.hpp"
#include "proxy/pipeline/operation_step.hpp"
#include "proxy/pipeline/outgoing_body.hpp"
#include "proxy/pipeline/permit.hpp"
#include "proxy/pipeline/refusal.hpp"
#include "proxy/pipeline/relay.hpp"
#include "proxy/pipeline/request_fields.hpp"

namespace penstock::pipeline {
namespace {

using policy::websocket_method;
using redaction::Action;

/// What one rule sends to a host, a request under another rule might get back.
bool has_credential_for(const policy::Tool& tool, const Host& host) {
  bool found = false;
  tool.allow_index.for_kinds(host, [&](policy::RuleIndex::Positions positions) {
    for (const std::uint32_t position : positions) found = found || tool.allow[position].credential != nullptr;
  });
  return found;
}

/// A budget that runs out is no refusal: it sends what fitted, if only the head.
bool was_refused(const Status& relayed) {
  return !relayed && status_of(relayed.error().reason) < 500 && relayed.error().reason != Reason::budget_exhausted;
}

bool found_it_dead(const Status& relayed, const upstream::Lease& lease) {
  return !relayed && relayed.error().reason == Reason::upstream_failed && lease.reused && !lease.side->has_answered();
}

/// Gives back what a request took of its limits, however it ends, unless it has reached out of the proxy.
struct RefundUnlessSpent {
  ~RefundUnlessSpent() {
    if (!spent) admission.refund();
  }

  Admission& admission;
  bool spent = false;
};

/// One request, and what its phases learn of it. The phases that never wait are plain functions, so that they cost no
/// coroutine frame. Borrows everything.
class Exchange {
 public:
  Exchange(Services& services, const Arrival& arrival, http::RequestHead& request, http::ClientSide& client,
           Journal& journal)
      : services_(services),
        arrival_(arrival),
        request_(request),
        client_(client),
        journal_(journal),
        policy_(journal.snapshot().policy),
        permit_(services, arrival.client, journal) {}

  net::Task<Status> pass();
  Status review() const { return permit_.review(); }
  /// Once `pass` has failed or been cancelled.
  net::Task<> refuse(Error error);

 private:
  Status identify_and_canonicalise();
  Status decide();
  Status scan_head();
  net::Task<Status> check_operation();
  bool needs_approval() const { return !bindings_.approval.empty() && !operation_.is_preliminary(bindings_.approval); }
  net::Task<Status> approve();
  void inject(const credentials::Injection& injection);

  const Host& host() const { return destination_->authority.host; }
  upstream::Target target() const {
    return {destination_->authority,
            destination_->tls,
            *tool_,
            *rule_,
            request_.websocket,
            request_.version == http::Version::http_2};
  }

  Services& services_;
  const Arrival& arrival_;
  http::RequestHead& request_;
  http::ClientSide& client_;
  Journal& journal_;
  const policy::Policy& policy_;
  Permit permit_;

  // In the order that the phases set them.
  const policy::Tool* tool_ = nullptr;
  std::optional<Destination> destination_;
  const policy::Rule* rule_ = nullptr;
  policy::Bindings bindings_;
  OperationStep operation_;
  std::unique_ptr<AwsRequest> aws_;  // Null unless the credential is SigV4.
  std::optional<Screen> outbound_;
  Action on_response_ = Action::none;
  std::optional<OutgoingBody> body_;
};

net::Task<Status> Exchange::pass() {
  if (must_learn_grant(services_, arrival_.client)) co_await learn_grant(services_);
  Status status = identify_and_canonicalise();
  if (status) status = decide();
  if (status) status = scan_head();
  if (status && !operation_.empty()) status = co_await check_operation();
  if (status && needs_approval()) status = co_await approve();
  if (!status) co_return status;

  // Reserve limits.
  Result<Admission> admission = co_await reserve_limits(services_, arrival_.client, *tool_, *rule_, &request_);
  if (!admission) co_return admission.error();
  RefundUnlessSpent limits{*admission};
  const Meters meters(admission->account.get());
  const std::uint64_t head_size = meters.up ? size_of(request_) : 0;  // Without the credential.

  // Whatever must be done before anything leaves.
  if (policy_.audit.sync) status = co_await journal_.commit_begin();
  if (status && !body_->is_settled()) status = co_await body_->settle();
  if (status && aws_) status = co_await aws_->prepare(body_->source(), journal_.tool(), policy_.upstream.timeouts.idle);
  if (status) status = permit_.review();
  if (!status) co_return status;

  const upstream::Target upstream = target();
  const bool replayable = !needs_approval() && (request_.websocket || (!request_.has_body && request_.is_idempotent()));
  for (auto reuse = replayable ? upstream::Reuse::freely : upstream::Reuse::if_checked;;
       reuse = upstream::Reuse::never) {
    // Resolve, check addresses, connect. An attempt counts, though it fail or be given up.
    limits.spent = true;
    const Result<upstream::Lease> lease = co_await services_.pool.lease(upstream, reuse);
    limits.spent = !lease && status_of(lease.error().reason) != 403;
    if (!lease) co_return lease.error();
    journal_.note_address(lease->address);
    status = permit_.note_address(lease->address);

    // Inject.
    CredentialStep credential(journal_.snapshot().credentials, rule_->credential.get(), *tool_, journal_);
    if (status && rule_->credential) status = co_await credential.obtain();
    if (status && rule_->credential) inject(credential.injection());
    if (status && meters.up) status = co_await meters.up.charge_all(head_size);
    if (!status) co_return status;

    // Relay. The matcher is taken after injection, so it knows a secret that has just changed.
    Screen inbound(Direction::response, on_response_, services_.secrets, journal_);
    http::Source& body = aws_ ? *aws_ : body_->source();
    const Passage passage{request_, body,       client_, *lease->side, *outbound_, inbound, policy_.upstream.timeouts,
                          journal_, credential, meters,  operation_};
    limits.spent = true;
    net::Task<Status> relaying = relay(passage);
    const bool nothing_left_the_proxy = relaying.done() && journal_.bytes_up() == 0;
    Status relayed = co_await relaying;
    limits.spent = !nothing_left_the_proxy || !was_refused(relayed);
    if (!replayable || !found_it_dead(relayed, *lease)) co_return relayed;
  }
}

/// The two go together, so that the record of a stranger's request still says where it was going.
Status Exchange::identify_and_canonicalise() {
  const Result<const policy::Tool*> tool = identify(services_, arrival_.client, journal_);
  Result<Destination> destination = destination_of(request_, arrival_.route);
  if (destination) journal_.note_destination(destination->authority, destination->tls);
  if (!destination && arrival_.route) journal_.note_route(*arrival_.route);
  if (!tool) return tool.error();
  if (!destination) return destination.error();
  if (!request_.websocket && equals_ignoring_case(request_.method, websocket_method)) {
    return Error{Reason::bad_request, "WEBSOCKET is not an HTTP method; send a GET with Upgrade: websocket"};
  }
  tool_ = *tool;
  destination_ = std::move(*destination);
  if (request_.stated_authority().empty()) request_.host = destination_->authority.to_string();
  return {};
}

Status Exchange::decide() {
  const std::vector<std::string_view> overrides = method_overrides(request_.fields);
  const policy::Query query{.host = host(),
                            .port = destination_->authority.port,
                            .tls = destination_->tls,
                            .method = request_.method,
                            .path = request_.path(),
                            .method_overrides = overrides,
                            .has_body = request_.has_body};
  policy::Decision decision = policy::decide(*tool_, query);
  journal_.note_decision(decision);
  journal_.note_content(request_);
  if (!decision.allowed()) return std::move(*decision.refusal);
  journal_.allow();
  rule_ = decision.rule;
  permit_.note_allowed(target(), &request_);
  permit_.note_bound(bindings_, operation_);
  if (!tool_->has_binding_rules) return {};
  bindings_ = policy::bindings_for(*tool_, query);
  return operation_.open(bindings_, request_, policy_.upstream.timeouts.idle);
}

/// What will not be sent anyway is removed first. It also puts the body behind the screen.
Status Exchange::scan_head() {
  const policy::Credential* credential = rule_->credential.get();
  request_.fields.remove("Proxy-Authorization");
  if (request_.websocket) request_.fields.remove(http::websocket::extensions_field);
  if (credential != nullptr) remove_client_auth(request_.fields, *credential);
  if (credential != nullptr && credential->inject.kind == policy::Injection::Kind::sigv4) {
    aws_ = std::make_unique<AwsRequest>(request_, client_.body());
    if (Status signable = aws_->open(credential->inject, host()); !signable) return signable;
  }
  outbound_.emplace(Direction::request, rule_->request_redaction.value_or(policy_.redaction.requests),
                    services_.secrets, journal_);
  if (Status clean = outbound_->check(request_, host()); !clean) return clean;
  if (credential != nullptr || has_credential_for(*tool_, host())) {
    on_response_ = Action::mask;
    http::codings::offer_only_readable(request_.fields, "Accept-Encoding");
    http::codings::offer_only_readable(request_.fields, "grpc-accept-encoding");
  }
  body_.emplace(request_, journal_.follow_request(request_, aws_ ? aws_->data() : client_.body()), credential,
                policy_.upstream.timeouts.idle);
  return body_->open(*outbound_);
}

net::Task<Status> Exchange::check_operation() {
  Status status;
  if (!body_->is_settled()) status = co_await body_->settle();
  if (status) status = co_await operation_.check(request_, body_->held(), services_.secrets, journal_);
  co_return status;
}

net::Task<Status> Exchange::approve() {
  const Question question{arrival_.client, *tool_,   *rule_, *bindings_.approval.front(),
                          *destination_,   request_, *body_, operation_.summary()};
  co_return co_await obtain_approval(services_, question, journal_);
}

void Exchange::inject(const credentials::Injection& injection) {
  if (aws_) {
    aws_->sign(injection, system_clock().wall_time());
  } else {
    pipeline::inject(request_, injection);
  }
}

/// Empty if the client cannot be told.
std::optional<Refusal> note_refusal(Services& services, Error error, const http::RequestHead& request,
                                    const OperationStep& operation, Journal& journal) {
  journal.fail(error);
  journal.note_content(request);
  if (journal.has_responded() || !can_be_told(error.reason)) return std::nullopt;
  error.message = services.secrets.matcher()->masked_for_log(error.message);
  Refusal refusal = make_refusal(error, request, journal.id());
  operation.recast(error, refusal);
  journal.note_status(refusal.head.status);
  return refusal;
}

net::Task<> send(const Refusal& refusal, http::ClientSide& client, Duration idle_timeout) {
  client.send_head(refusal.head);
  if (refusal.head.has_body) client.write(refusal.body);
  client.finish({});
  co_await net::within(idle_timeout, client.flush());
}

net::Task<> Exchange::refuse(Error error) {
  const std::optional<Refusal> refusal = note_refusal(services_, std::move(error), request_, operation_, journal_);
  if (!refusal) co_return;
  if (body_ && operation_.listens_only_after_sending()) co_await body_->discard_rest();
  co_await send(*refusal, client_, policy_.upstream.timeouts.idle);
}

}  // namespace

net::Task<> run_exchange(Services& services, const Arrival& arrival, http::RequestHead& request,
                         http::ClientSide& client) {
  Journal journal(services, arrival.client, audit::Event::request);
  if (request.websocket) request.method = websocket_method;
  journal.note_request(request);
  Exchange exchange(services, arrival, request, client, journal);
  Status passed;
  {
    net::Task<Status> passing = exchange.pass();
    while (!passing.done() && passed) {
      co_await net::until(services.reloaded, passing);
      if (!passing.done()) passed = exchange.review();
    }
    if (passing.done()) passed = passing.result();
  }
  if (passed) {
    journal.complete();
  } else {
    co_await exchange.refuse(passed.error());
  }
}

net::Task<> refuse(Services& services, Error error, const http::RequestHead& request, http::ClientSide& client,
                   Journal& journal) {
  const OperationStep no_operation;
  const std::optional<Refusal> refusal = note_refusal(services, std::move(error), request, no_operation, journal);
  if (refusal) co_await send(*refusal, client, services.snapshot->policy.upstream.timeouts.idle);
}

}  // namespace penstock::pipeline
