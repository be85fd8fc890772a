#include "proxy/pipeline/relay/websocket_relay.hpp"

#include "proxy/pipeline/relay/body_pump.hpp"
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

  net::Task<Status> part(std::optional<CloseCode> code, Reason reason) {
    if (code) sink.write(frames.close_frame(*code, code_of(reason)));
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
  explicit WebSocketRelay(const RelayParts& parts)
      : deadline_(parts.timeouts.idle),
        up_{{parts.client.body(), net::Peer::client, parts.outbound},
            parts.upstream,
            {parts.context.bytes_up, deadline_, parts.timeouts.idle, parts.meters.up}},
        down_{{parts.upstream.body(), net::Peer::upstream, parts.inbound},
              parts.client,
              {parts.context.bytes_down, deadline_, parts.timeouts.idle, parts.meters.down}} {}

  net::Task<Status> carry();
  /// Ends both sides, and tells them why if the proxy is the cause.
  net::Task<Status> part(Reason reason);

 private:
  bool both_closed() const { return up_.frames.has_seen_close() && down_.frames.has_seen_close(); }
  Error time_out();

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

net::Task<Status> WebSocketRelay::part(Reason reason) {
  std::optional<CloseCode> code = up_.frames.has_failed() ? up_.frames.objection() : down_.frames.objection();
  if (timed_out_) code = CloseCode::going_away;
  net::Task<Status> up = up_.part(code, reason);
  net::Task<Status> down = down_.part(code, reason);
  co_await up;
  co_return co_await down;
}

}  // namespace

net::Task<Status> relay_websocket(const RelayParts& parts) {
  parts.upstream.body().widen();
  WebSocketRelay frames(parts);
  const Status carried = co_await frames.carry();
  if (carried) co_return carried;
  parts.context.record.fail(carried.error());  // Now, so that the record names it however the parting goes.
  co_await net::within(parting_timeout, frames.part(carried.error().reason));
  co_return carried;
}

}  // namespace penstock::pipeline
