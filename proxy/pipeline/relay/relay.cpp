#include "proxy/pipeline/relay/relay.hpp"

#include "proxy/pipeline/relay/body_pump.hpp"
#include "proxy/pipeline/relay/websocket_relay.hpp"
#include "proxy/pipeline/scan/compressed_body.hpp"
#include "proxy/pipeline/scan/filtered_body.hpp"

namespace penstock::pipeline {
namespace {

// No budget counts them, so an upstream could keep a worker busy with them until the deadline.
constexpr int max_interim_heads = 1000;
constexpr std::string_view masked_field = "Penstock-Masked";

/// A secret at the start of a compressed body gets a refusal that says so, in place of a cut. The head of a stream does
/// not wait for that.
net::Task<Status> preview(CompressedBody& body, const http::ResponseHead& head) {
  net::Task<Status> filling = body.fill();
  if (!filling.done() && !head.content_length) co_return Status();
  co_return co_await filling;
}

class Relay {
 public:
  explicit Relay(const RelayParts& parts)
      : parts_(parts),
        deadline_(parts.timeouts.idle),
        up_(parts.context.bytes_up, deadline_, parts.timeouts.idle, parts.meters.up),
        down_(parts.context.bytes_down, deadline_, parts.timeouts.idle, parts.meters.down) {
    up_.widen_in_time(parts.client.body(), parts.context.memory);
    down_.widen_in_time(parts.upstream.body(), parts.context.memory);
    if (parts.context.is_sending) parts.context.recipient = &parts.upstream;
  }
  Relay(const Relay&) = delete;
  ~Relay() { parts_.context.recipient = nullptr; }

  net::Task<Status> run();
  bool has_switched_protocols() const { return switched_; }

 private:
  net::Task<Status> send_request();
  net::Task<Status> return_response();
  Error timed_out() const;

  const RelayParts& parts_;
  net::Deadline deadline_;
  BodyPump up_;
  BodyPump down_;
  bool response_is_success_ = false;
  bool switched_ = false;
};

/// A failure to write to the upstream is no failure here: it may have sent its reason before it stopped reading.
net::Task<Status> Relay::send_request() {
  parts_.upstream.send_head(parts_.request);
  Status sent = co_await up_.run(parts_.body, parts_.upstream);
  parts_.context.is_sending = false;
  if (!sent && sent.error().reason != Reason::upstream_failed) co_return sent;
  if (!parts_.context.has_responded()) deadline_.reset(parts_.timeouts.first_byte);
  co_return Status();
}

net::Task<Status> Relay::return_response() {
  for (int heads = 0;; ++heads) {
    if (heads > max_interim_heads) co_return Error{Reason::upstream_failed, "too many interim responses"};
    Result<http::ResponseHead> head = co_await parts_.upstream.read_head();
    if (!head) co_return head.error();
    if (parts_.range.is_refused_by(*head)) co_return Error{Reason::upstream_failed, "a wider range was refused"};
    if (head->status == 100) continue;          // The client side has sent its own.
    head->fields.remove("Proxy-Authenticate");  // Or an upstream could ask for the client's proxy token.
    head->fields.remove(masked_field);
    Result<http::Source*> unfiltered = &parts_.context.record.follow_response(*head, parts_.upstream.body());
    if (!parts_.protocols.empty() && !head->is_interim()) {
      unfiltered = co_await parts_.protocols.filter_response(*head, **unfiltered);
      if (!unfiltered) co_return unfiltered.error();
    }
    FilteredBody body(**unfiltered);
    if (Status clean = parts_.inbound.check(*head); !clean) co_return clean;
    // A part of a file that is stored compressed cannot be decoded. A host that gets no credential may serve one.
    if (head->status == 206 && parts_.credential.empty()) {
      body.open_as_it_is(*head, parts_.inbound);
    } else if (!head->is_interim()) {
      if (Status readable = body.open(*head, parts_.inbound, Content::unknown); !readable) co_return readable;
    }
    if (body.compressed() != nullptr) {
      if (Status clean = co_await preview(*body.compressed(), *head); !clean) co_return clean;
    }
    const Result<http::Source*> trimmed = parts_.range.narrow_response(*head, body.source());
    if (!trimmed) co_return trimmed.error();
    if (!parts_.context.masked.empty()) head->fields.set(masked_field, parts_.context.masked);
    if (parts_.meters.down && head->has_body && head->content_length) {
      if (Status fits = co_await parts_.meters.down.expect(*head->content_length); !fits) co_return fits;
    }
    parts_.client.send_head(*head);
    switched_ = head->status == 101;
    if (head->is_interim() && !switched_) {
      if (Status flushed = co_await parts_.client.flush(); !flushed) co_return flushed;
      continue;
    }
    parts_.context.status = head->status;
    if (head->status == 401) parts_.credential.note_refused();
    if (switched_) co_return Status();
    response_is_success_ = head->status < 300;
    deadline_.reset(parts_.timeouts.idle);
    Status returned = co_await down_.run(**trimmed, parts_.client);
    if (returned && parts_.upstream.may_be_cut_short()) parts_.context.record.note_member("unconfirmed_end", "true");
    // The record says that the client got this head, so it must, even if the body failed at once.
    if (!returned) co_await net::within(time_to_flush_a_cut, parts_.client.flush());
    co_return returned;
  }
}

Error Relay::timed_out() const {
  const bool responded = parts_.context.has_responded();
  if (responded ? down_.is_waiting_for_sink() : up_.is_waiting_for_source()) {
    return {Reason::client_timeout, "the client stalled for longer than upstream.timeouts.idle"};
  }
  if (responded || up_.is_waiting_for_sink()) {
    return {Reason::upstream_timeout, "the upstream stalled for longer than upstream.timeouts.idle"};
  }
  return {Reason::upstream_timeout, "the upstream did not answer within upstream.timeouts.first_byte"};
}

net::Task<Status> Relay::run() {
  net::Task<Status> request = send_request();
  net::Task<Status> response = return_response();
  net::Task<> expiry = deadline_.expired();

  co_await net::first_of(request, response, expiry);
  if (request.done()) {
    if (Status sent = request.result(); !sent) co_return sent;
    co_await net::first_of(response, expiry);
    if (!response.done()) co_return timed_out();
    co_return response.result();
  }
  if (!response.done()) co_return timed_out();
  if (Status returned = response.result(); !returned || !response_is_success_) co_return returned;

  // The upstream said yes before it had the whole request, and may still want the rest.
  net::Task<> unwanted = parts_.upstream.stopped_listening();
  co_await net::first_of(request, unwanted, expiry);
  if (request.done()) co_return request.result();
  co_return Status();
}

}  // namespace

net::Task<Status> relay(const RelayParts& parts) {
  Relay exchange(parts);
  const Status relayed = co_await exchange.run();
  if (!relayed || !exchange.has_switched_protocols()) co_return relayed;
  co_return co_await relay_websocket(parts);
}

}  // namespace penstock::pipeline
