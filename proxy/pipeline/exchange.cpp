#include "proxy/pipeline/exchange.hpp"

#include <algorithm>

#include "policy/decide/binding.hpp"
#include "proxy/http/codings/coding.hpp"
#include "proxy/http/websocket/handshake.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/pipeline/admit/admission.hpp"
#include "proxy/pipeline/admit/certificate_hint.hpp"
#include "proxy/pipeline/admit/credential_step.hpp"
#include "proxy/pipeline/admit/identity.hpp"
#include "proxy/pipeline/admit/protocol_step.hpp"
#include "proxy/pipeline/ask/approval_step.hpp"
#include "proxy/pipeline/ask/question_step.hpp"
#include "proxy/pipeline/body/outgoing_body.hpp"
#include "proxy/pipeline/destination.hpp"
#include "proxy/pipeline/refusal.hpp"
#include "proxy/pipeline/relay/relay.hpp"
#include "proxy/pipeline/request_fields.hpp"
#include "proxy/pipeline/scan/wider_range.hpp"

namespace penstock::pipeline {
namespace {

using policy::websocket_method;
using redaction::Action;

constexpr std::size_t kib = 1024;

/// What a request holds from its head on, whether or not it is allowed.
std::size_t memory_on_arrival(const http::RequestHead& request) {
  const std::uint64_t window =
      request.has_body ? std::min<std::uint64_t>(request.content_length.value_or(80 * kib), 80 * kib) : 0;
  return 8 * kib + 4 * size_of(request) + window;
}

/// What it holds besides while it is relayed, if neither peer reads.
std::size_t memory_to_relay(const http::RequestHead& request) {
  if (request.websocket) return 512 * kib;
  const std::uint64_t upload =
      request.has_body ? std::min<std::uint64_t>(request.content_length.value_or(192 * kib), 192 * kib) : 0;
  return 120 * kib + 2 * upload;
}

/// Whether the proxy refused the request. A spent budget does not count, because part of the request was sent.
bool was_refused(const Status& relayed) {
  return !relayed && status_of(relayed.error().reason) < 500 && relayed.error().reason != Reason::budget_exhausted;
}

bool found_it_dead(const Status& relayed, const upstream::Lease& lease) {
  return !relayed && relayed.error().reason == Reason::upstream_failed && lease.reused && !lease.side->has_answered();
}

/// One request, and what its phases learn of it. The phases that never wait are plain functions, so that they cost no
/// coroutine frame. Borrows everything.
class Exchange {
 public:
  Exchange(RequestContext& context, const Arrival& arrival, http::RequestHead& request, http::ClientSide& client)
      : context_(context), arrival_(arrival), request_(request), client_(client) {}

  /// Gives the refusal that is still to be sent, if there is one.
  net::Task<std::optional<Refusal>> run();

 private:
  net::Task<Status> pass();
  Status identify_and_canonicalise();
  policy::Query query_with(std::span<const std::string_view> overrides) const;
  net::Task<Status> ask();
  Status decide();
  Status scan_head();
  net::Task<Status> check_protocols();
  bool needs_approval() const { return !bindings_.approval.empty() && !protocols_.is_preliminary(bindings_.approval); }
  net::Task<Status> approve();
  net::Task<Status> prepare_body();
  net::Task<Status> forward();

  const Host& host() const { return destination_->authority.host; }
  const policy::Rule& rule() const { return admission_.target().rule; }

  RequestContext& context_;
  const Arrival& arrival_;
  http::RequestHead& request_;
  http::ClientSide& client_;

  // In the order that the phases set them.
  std::optional<Destination> destination_;
  Admission admission_{context_};
  policy::Bindings bindings_;
  ProtocolStep protocols_;
  std::string justification_;
  CredentialStep credential_{context_};
  std::optional<SecretFilter> outbound_;
  Action on_response_ = Action::none;
  std::optional<OutgoingBody> body_;
  WiderRange range_;
  http::Source* to_send_ = nullptr;
};

net::Task<Status> Exchange::pass() {
  if (must_learn_grant(context_.services, context_.client)) co_await learn_grant(context_.services);
  co_await net::Loop::current().checkpoint();
  Status status = identify_and_canonicalise();
  if (status) status = context_.memory.check();
  if (status && context_.tool->ask) status = co_await ask();
  if (status) status = decide();
  if (status) status = scan_head();
  if (status && !protocols_.empty()) status = co_await check_protocols();
  if (status && needs_approval()) status = co_await approve();
  if (status) status = co_await admission_.reserve(memory_to_relay(request_) + context_.record.footprint());
  if (status && !protocols_.empty()) status = co_await protocols_.reserve();
  // A client that leaves before now has withdrawn its request. A GET has no effect to lose.
  context_.is_sending = status && (request_.has_body || request_.method != "GET");
  if (status) status = co_await prepare_body();
  if (status) status = co_await forward();
  co_return status;
}

/// The two go together, so that the record of a stranger's request still says where it was going.
Status Exchange::identify_and_canonicalise() {
  const Result<const policy::Tool*> tool = identify(context_);
  Result<Destination> destination = destination_of(request_, arrival_.route);
  if (destination) context_.record.note_destination(destination->authority, destination->tls);
  if (!destination && arrival_.route) context_.record.note_route(*arrival_.route);
  if (!tool) return tool.error();
  if (!destination) return destination.error();
  if (!request_.websocket && equals_ignoring_case(request_.method, websocket_method)) {
    return Error{Reason::bad_request, "WEBSOCKET is not an HTTP method; send a GET with Upgrade: websocket"};
  }
  destination_ = std::move(*destination);
  if (request_.stated_authority().empty()) request_.host = destination_->authority.to_string();
  return {};
}

policy::Query Exchange::query_with(std::span<const std::string_view> overrides) const {
  return {.host = host(),
          .port = destination_->authority.port,
          .tls = destination_->tls,
          .method = request_.method,
          .path = request_.path(),
          .method_overrides = overrides,
          .has_body = request_.has_body};
}

net::Task<Status> Exchange::ask() {
  const std::vector<std::string_view> overrides = method_overrides(request_.fields);
  const policy::Query query = query_with(overrides);
  const Question question{query, request_.target, request_.fields.find(justification_field).value_or("")};
  co_return co_await ask_if_unmatched(question, context_);
}

Status Exchange::decide() {
  const std::vector<std::string_view> overrides = method_overrides(request_.fields);
  const policy::Query query = query_with(overrides);
  const policy::Requester who = context_.requester();
  policy::Decision decision = policy::decide(who, query);
  context_.record.note_decision(decision);
  context_.record.note_content(request_);
  if (!decision.allowed()) return std::move(*decision.refusal);
  admission_.allow({destination_->authority, destination_->tls, who, *decision.rule, request_.websocket,
                    request_.version == http::Version::http_2},
                   &request_);
  admission_.reload_check().note_bound(bindings_, protocols_);
  if (!who.has_binding_rules()) return {};
  bindings_ = policy::bindings_for(who, query);
  return protocols_.open(bindings_, request_, context_.services);
}

/// Removes the fields that are never forwarded, scans the rest for secrets, and wraps the body in the filter.
Status Exchange::scan_head() {
  const policy::Credential* credential = rule().credential.get();
  if (!bindings_.approval.empty()) justification_ = request_.fields.find(justification_field).value_or("");
  request_.fields.remove_if(
      [](http::Field field) { return field.is("Proxy-Authorization") || field.is(justification_field); });
  if (request_.websocket) request_.fields.remove(http::websocket::extensions_field);
  const Result<http::Source*> unsigned_body = credential_.open(credential, request_, host(), client_.body());
  if (!unsigned_body) return unsigned_body.error();

  outbound_.emplace(Direction::request, rule().request_redaction.value_or(context_.policy().redaction.requests),
                    context_);
  if (Status clean = outbound_->check(request_, host()); !clean) return clean;
  // An origin may keep a key where any other host can serve it.
  if (!context_.policy().credentials.empty()) {
    on_response_ = Action::mask;
    http::codings::offer_only_readable(request_.fields, "Accept-Encoding");
    http::codings::offer_only_readable(request_.fields, "grpc-accept-encoding");
  }
  body_.emplace(request_, context_.record.follow_request(request_, **unsigned_body), credential, context_.account(),
                context_.idle_timeout());
  protocols_.attach({context_, *outbound_, rule(), host()});
  return protocols_.masks_the_body() ? Status() : body_->open(*outbound_, host());
}

net::Task<Status> Exchange::check_protocols() {
  // A body that is held whole has no slow reader to wait for.
  const bool is_large = request_.content_length.value_or(0) > 128 * kib;
  if (is_large && protocols_.masks_the_body() && context_.memory.add_if_plentiful(http::wide_window)) {
    client_.body().widen(http::wide_window);
  }
  Status status;
  if (!body_->is_settled()) status = co_await body_->settle();
  if (status) status = co_await protocols_.check(request_, body_->held(), context_);
  co_return status;
}

net::Task<Status> Exchange::approve() {
  const Proposal proposal{admission_, *bindings_.approval.front(), *destination_, request_,
                          *body_,     protocols_.summary(),        justification_};
  co_return co_await obtain_approval(proposal, context_);
}

/// Masks a compressed body and hashes a signed one. Both change the head, so they come before it is sent.
net::Task<Status> Exchange::prepare_body() {
  if (!body_->is_settled()) {
    if (Status settled = co_await body_->settle(); !settled) co_return settled;
  }
  Result<http::Source*> body = &body_->source();
  if (!credential_.empty()) body = co_await credential_.prepare(**body);
  if (!body) co_return body.error();
  to_send_ = *body;
  co_return Status();
}

/// Connects, signs and relays. A request that is safe to repeat is sent again if a pooled connection turns out dead.
net::Task<Status> Exchange::forward() {
  const bool replayable = !needs_approval() && (request_.websocket || (!request_.has_body && request_.is_idempotent()));
  const Meters meters = admission_.meters();
  upstream::Target target = admission_.target();
  if (!credential_.empty() && credential_.must_fetch_ahead()) {
    if (Status fetched = co_await credential_.fetch_ahead(admission_, target); !fetched) co_return fetched;
  }
  for (auto reuse = replayable ? upstream::Reuse::freely : upstream::Reuse::if_checked;;
       reuse = upstream::Reuse::never) {
    if (Status kept = admission_.before_dial(); !kept) co_return kept;
    const Result<upstream::Lease> lease = co_await context_.services.pool.lease(target, reuse);
    Status status = admission_.after_dial(lease);
    if (status && !credential_.empty()) status = co_await credential_.sign();
    if (status && meters.up) status = co_await admission_.charge_head();
    if (status && context_.record.owes_begin()) status = co_await context_.record.commit_begin();
    if (!status) co_return status;
    // These come after signing, so that they know a secret that has just changed.
    const std::size_t margin = on_response_ != Action::none ? context_.services.secrets.matcher()->longest_match() : 0;
    if (margin > 0) range_.widen_request(request_, margin, !credential_.empty());
    SecretFilter inbound(Direction::response, on_response_, context_);
    const RelayParts parts{
        request_, *to_send_,   client_, *lease->side, *outbound_, inbound, context_.policy().upstream.timeouts,
        context_, credential_, meters,  protocols_,   range_};
    admission_.note_spent(true);
    net::Task<Status> relaying = relay(parts);
    const bool nothing_left_the_proxy = relaying.done() && context_.bytes_up == 0;
    Status relayed = co_await relaying;
    admission_.note_spent(!nothing_left_the_proxy || !was_refused(relayed));
    if (relayed) co_return relayed;
    if (range_.restore_if_refused(request_)) continue;
    if (!replayable || !found_it_dead(relayed, *lease))
      co_return with_certificate_hint(relayed.error(), rule().credential.get());
  }
}

/// Records the refusal and builds its response. Empty if the client can no longer be told.
std::optional<Refusal> note_refusal(RequestContext& context, Error error, const http::RequestHead& request,
                                    const ProtocolStep& protocols) {
  context.record.fail(error);
  context.record.note_content(request);
  if (context.has_responded() || !can_be_told(error.reason)) return std::nullopt;

  error.message = context.services.secrets.matcher()->masked_for_log(error.message);
  // Where tools differ by program, that is the first thing that a person needs to know.
  if (context.client.program && context.policy().tools.size() > 1) {
    error.message.insert(0, "from " + printable(context.program()) + ": ");
  }
  Refusal refusal = make_refusal(error, request, context.id.text());
  protocols.recast(error, refusal);
  context.status = refusal.head.status;
  return refusal;
}

net::Task<> send(const Refusal& refusal, const http::RequestHead& request, http::ClientSide& client,
                 RequestContext& context) {
  // Never less than before, since a window that was widened stays open.
  context.memory.set(std::max(context.memory.size(), memory_on_arrival(request)) + 2 * refusal.body.size());
  client.send_head(refusal.head);
  if (refusal.head.has_body) client.write(refusal.body);
  client.finish({});
  co_await net::within(context.idle_timeout(), client.flush());
}

net::Task<std::optional<Refusal>> Exchange::run() {
  net::Task<Status> passing = admission_.under_review(pass());
  const Status passed = co_await passing;
  admission_.release();
  context_.is_sending = false;
  if (passed) {
    context_.record.complete();
    co_return std::nullopt;
  }
  std::optional<Refusal> refusal = note_refusal(context_, passed.error(), request_, protocols_);
  if (refusal && body_ && protocols_.listens_only_after_sending()) co_await body_->discard_rest();
  co_return std::move(refusal);
}

}  // namespace

net::Task<> run_exchange(Services& services, const Arrival& arrival, http::RequestHead& request,
                         http::ClientSide& client) {
  RequestContext context(services, arrival.client, audit::Event::request);
  client.upload = &context.upload;
  if (request.websocket) request.method = websocket_method;
  context.record.note_request(request);
  context.memory.set(memory_on_arrival(request));
  std::optional<Refusal> refusal;
  {
    Exchange exchange(context, arrival, request, client);  // It may hold a body, and the client may be slow to read.
    refusal = co_await exchange.run();
  }
  if (refusal) co_await send(*refusal, request, client, context);
}

net::Task<> refuse(RequestContext& context, Error error, const http::RequestHead& request, http::ClientSide& client) {
  const ProtocolStep no_protocols;
  const std::optional<Refusal> refusal = note_refusal(context, std::move(error), request, no_protocols);
  if (refusal) co_await send(*refusal, request, client, context);
}

}  // namespace penstock::pipeline
