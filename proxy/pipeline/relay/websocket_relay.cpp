#include "proxy/pipeline/relay/websocket_relay.hpp"

#include "proxy/pipeline/relay/body_pump.hpp"
#include "proxy/pipeline/relay/whole_messages.hpp"
#include "proxy/pipeline/scan/filtered_frames.hpp"

namespace penstock::pipeline {
namespace {

using http::websocket::CloseCode;

constexpr Duration parting_timeout = std::chrono::seconds(5);

/// One direction.
struct Lane {
  /// Ends in an error only if the source or a budget failed. If the sink did, its peer may still have left a reason to
  /// be read.
  net::Task<Status> run() {
    const Status ran = co_await pump.run(frames, sink);
    if (frames.has_failed() || pump.was_cut()) co_return ran;
    if (!frames.has_seen_close()) delivery = ran;
    co_return Status();
  }

  net::Task<Status> part(std::optional<CloseCode> code, Reason reason, std::string_view farewell = {}) {
    if (code) sink.write(frames.close_frame(*code, code_of(reason), farewell));
    sink.finish({});
    return sink.flush();
  }

  FilteredFrames frames;
  http::Sink& sink;
  BodyPump pump;
  Status delivery{};
};

class WebSocketRelay {
 public:
  WebSocketRelay(const RelayParts& parts, http::Source& from_client, SecretFilter& outbound,
                 http::Source& from_upstream)
      : bytes_up_(parts.context.bytes_up),
        deadline_(parts.timeouts.idle),
        up_{{from_client, net::Peer::client, outbound},
            parts.upstream,
            {parts.context.bytes_up, deadline_, parts.timeouts.idle, parts.meters.up}},
        down_{{from_upstream, net::Peer::upstream, parts.inbound},
              parts.client,
              {parts.context.bytes_down, deadline_, parts.timeouts.idle, parts.meters.down}} {}

  net::Task<Status> carry();
  /// Ends both sides, and tells them why if the proxy is the cause.
  net::Task<Status> part(Reason reason, std::string farewell);

 private:
  bool both_closed() const { return up_.frames.has_seen_close() && down_.frames.has_seen_close(); }
  Error time_out();

  const std::uint64_t& bytes_up_;
  net::Deadline deadline_;
  Lane up_;
  Lane down_;
  bool timed_out_ = false;
};

Error WebSocketRelay::time_out() {
  timed_out_ = true;
  if (down_.pump.is_waiting_for_sink()) {
    return {Reason::client_timeout, "the client stalled for longer than upstream.timeouts.idle"};
  }
  return {Reason::upstream_timeout, "nothing moved on the WebSocket for longer than upstream.timeouts.idle"};
}

net::Task<Status> WebSocketRelay::carry() {
  net::Task<Status> up = up_.run();
  const net::Upload upload([&] { return up.done() ? net::Progress() : bytes_up_; });
  net::Task<Status> down = down_.run();
  net::Task<> expiry = deadline_.expired();

  co_await net::first_of(up, down, expiry);
  net::Task<Status>& first = up.done() ? up : down;
  net::Task<Status>& second = up.done() ? down : up;
  for (net::Task<Status>* lane : {&first, &second}) {
    co_await net::first_of(*lane, expiry);
    if (!lane->done()) co_return time_out();
    if (Status ran = lane->result(); !ran) co_return ran;
  }
  if (both_closed()) co_return Status();
  co_return up_.delivery ? down_.delivery : up_.delivery;
}

net::Task<Status> WebSocketRelay::part(Reason reason, std::string farewell) {
  std::optional<CloseCode> code = up_.frames.has_failed() ? up_.frames.objection() : down_.frames.objection();
  if (timed_out_) code = CloseCode::going_away;
  if (!code && !farewell.empty()) code = CloseCode::policy_violation;
  net::Task<Status> up = up_.part(code, reason);
  net::Task<Status> down = down_.part(code, reason, farewell);
  co_await up;
  co_return co_await down;
}

net::Task<Status> relay_frames(const RelayParts& parts, http::Source& from_client, SecretFilter& outbound,
                               http::Source& from_upstream) {
  WebSocketRelay frames(parts, from_client, outbound, from_upstream);
  const Status carried = co_await frames.carry();
  if (carried) co_return carried;
  parts.context.record.fail(carried.error());  // Now, so that the record names it however the parting goes.
  std::string farewell;
  if (const MessageCheck* check = parts.protocols.messages(); check != nullptr && can_be_told(carried.error().reason)) {
    Error told = carried.error();
    told.message = outbound.latest_matcher()->masked_for_log(told.message);
    farewell = check->farewell(told);
  }
  co_await net::within(parting_timeout, frames.part(carried.error().reason, std::move(farewell)));
  co_return carried;
}

}  // namespace

net::Task<Status> relay_websocket(const RelayParts& parts) {
  parts.upstream.body().widen(http::wide_window);
  MessageCheck* const check = parts.protocols.messages();
  if (check == nullptr)
    co_return co_await relay_frames(parts, parts.client.body(), parts.outbound, parts.upstream.body());
  WholeMessages sent(parts.client.body(), net::Peer::client, parts.context.account(),
                     std::bind_front(&MessageCheck::send, check));
  WholeMessages received(parts.upstream.body(), net::Peer::upstream, parts.context.account(),
                         std::bind_front(&MessageCheck::receive, check));
  SecretFilter outbound = parts.outbound.without_detectors();
  co_return co_await relay_frames(parts, sent, outbound, received);
}

}  // namespace penstock::pipeline
