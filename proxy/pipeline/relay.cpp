#include "proxy/pipeline/relay.hpp"

#include "proxy/pipeline/flow.hpp"
#include "proxy/pipeline/request_fields.hpp"
#include "proxy/pipeline/websocket_relay.hpp"

namespace penstock::pipeline {
namespace {

constexpr Duration time_to_flush_a_cut = std::chrono::seconds(1);

/// A request's body, without the trailers that would get round the decision.
class RequestBody final : public http::Source {
 public:
  explicit RequestBody(const Passage& passage) : source_(passage.client.body()), credential_(passage.credential) {}

  net::Task<Result<http::Chunk>> read() override {
    Result<http::Chunk> chunk = co_await source_.read();
    if (chunk && chunk->last && !source_.trailers().empty()) {
      trailers() = std::move(source_.trailers());
      remove_late_claims(trailers(), credential_);
    }
    co_return chunk;
  }

 private:
  http::Source& source_;
  const policy::Credential* credential_;
};

class Relay {
 public:
  explicit Relay(const Passage& passage)
      : passage_(passage),
        deadline_(passage.timeouts.idle),
        up_(passage.journal.bytes_up(), deadline_, passage.timeouts.idle),
        down_(passage.journal.bytes_down(), deadline_, passage.timeouts.idle) {}

  net::Task<Status> run();
  bool has_switched_protocols() const { return switched_; }

 private:
  net::Task<Status> send_request();
  net::Task<Status> return_response();
  Error timed_out() const;

  const Passage& passage_;
  net::Deadline deadline_;
  Flow up_;
  Flow down_;
  bool response_is_success_ = false;
  bool switched_ = false;
};

/// A failure to write to the upstream is no failure here: it may have sent its reason before it stopped reading.
net::Task<Status> Relay::send_request() {
  passage_.upstream.send_head(passage_.request);
  RequestBody body(passage_);
  ScreenedBody screened(body, passage_.request, passage_.outbound);
  const bool screens = passage_.request.has_body && passage_.outbound.is_active();
  http::Source& source = screens ? static_cast<http::Source&>(screened) : body;
  Status sent = co_await up_.run(source, passage_.upstream);
  if (!sent && sent.error().reason != Reason::upstream_failed) co_return sent;
  if (!passage_.journal.has_responded()) deadline_.reset(passage_.timeouts.first_byte);
  co_return Status();
}

net::Task<Status> Relay::return_response() {
  for (;;) {
    Result<http::ResponseHead> head = co_await passage_.upstream.read_head();
    if (!head) co_return head.error();
    if (head->status == 100) continue;          // The client side has sent its own.
    head->fields.remove("Proxy-Authenticate");  // Or an upstream could ask for the client's proxy token.
    if (Status clean = passage_.inbound.check(*head); !clean) co_return clean;
    passage_.client.send_head(*head);
    switched_ = head->status == 101;
    if (head->is_interim() && !switched_) {
      if (Status flushed = co_await passage_.client.flush(); !flushed) co_return flushed;
      continue;
    }
    passage_.journal.note_status(head->status);
    if (switched_) co_return Status();
    response_is_success_ = head->status < 300;
    deadline_.reset(passage_.timeouts.idle);
    ScreenedBody screened(passage_.upstream.body(), *head, passage_.inbound);
    http::Source& source = passage_.inbound.is_active() ? screened : passage_.upstream.body();
    Status returned = co_await down_.run(source, passage_.client);
    // The record says that the client got this head, so it must, even if the body failed at once.
    if (!returned) co_await net::within(time_to_flush_a_cut, passage_.client.flush());
    co_return returned;
  }
}

Error Relay::timed_out() const {
  const bool responded = passage_.journal.has_responded();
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
  net::Task<> unwanted = passage_.upstream.stopped_listening();
  co_await net::first_of(request, unwanted, expiry);
  if (request.done()) co_return request.result();
  co_return Status();
}

}  // namespace

net::Task<Status> relay(const Passage& passage) {
  Relay exchange(passage);
  const Status relayed = co_await exchange.run();
  if (!relayed || !exchange.has_switched_protocols()) co_return relayed;
  co_return co_await relay_websocket(passage);
}

}  // namespace penstock::pipeline
