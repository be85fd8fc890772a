#include "proxy/pipeline/relay/byte_relay.hpp"

#include <algorithm>

#include "proxy/net/delivery.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/pipeline/relay/body_pump.hpp"
#include "proxy/pipeline/relay/send_queue.hpp"

namespace penstock::pipeline {
namespace {

constexpr Duration reset_poll_interval = std::chrono::seconds(1);
constexpr std::string_view stalled = "nothing moved in the tunnel for longer than upstream.timeouts.idle";

/// A connection as a body each way, which a half-close ends.
class RawSide final : public http::Source, public http::Sink {
 public:
  RawSide(net::Stream& stream, Onlooker* onlooker, net::MemoryCharge& memory)
      : stream_(stream), onlooker_(onlooker), queue_(stream.wire().descriptor(), memory) {}

  /// From now on, `read` gives only what could not be spliced to `other`, and tells the pump of the rest.
  void splice_to(RawSide& other, BodyPump& pump) {
    other_ = &other;
    pump_ = &pump;
  }

  net::Task<Result<http::Chunk>> read() override {
    while (other_ != nullptr) {
      const std::size_t spliced = co_await stream_.splice_to(other_->stream_);
      if (spliced == 0) break;
      pump_->note_moved(spliced);
      other_->queue_.note_spliced(spliced);
      co_await net::Loop::current().checkpoint();
    }
    if (stream_.input().empty()) {
      const net::Input outcome = co_await stream_.fill();
      if (outcome == net::Input::failed) co_return stream_.broken();
      if (outcome == net::Input::end) co_return http::Chunk{{}, true};
    }
    // What a splice left over can be twice a read's size, and a slow reader should not pin two copies of it.
    co_return http::Chunk{stream_.input().take(std::min(stream_.input().size(), net::Buffer::block_size))};
  }
  SendQueue& queue() { return queue_; }
  net::Task<> delivery() { return net::delivery(stream_.wire()); }
  void write(std::string_view data) override {
    if (!data.empty()) stream_.write(data);
    if (onlooker_ != nullptr) onlooker_->sent_to(stream_.peer(), data);
  }
  void finish(const http::Fields& /*trailers*/) override { finished_ = true; }
  bool full() const override { return stream_.full(); }
  net::Task<Status> flush() override { return finished_ ? stream_.end_output() : stream_.flush(); }

 private:
  net::Stream& stream_;
  Onlooker* onlooker_;
  SendQueue queue_;
  RawSide* other_ = nullptr;
  BodyPump* pump_ = nullptr;
  bool finished_ = false;
};

/// Nothing reads from a peer that has finished sending, so nothing else would notice its reset.
net::Task<> reset_of(net::Stream& stream) {
  while (stream.wire().peer_state() != net::PeerState::gone) co_await net::sleep_for(reset_poll_interval);
}

/// Nor does anything read from a client whose upstream takes no more.
net::Task<> reset_while_stalled(net::Stream& client) {
  for (;;) {
    const std::uint64_t traffic = client.wire().traffic();
    co_await net::sleep_for(reset_poll_interval);
    if (client.wire().traffic() == traffic && client.wire().peer_state() == net::PeerState::gone) co_return;
  }
}

/// A deep queue is charged only while its tunnel lasts.
net::Task<> delivery_of_deep_queues(RawSide& one, RawSide& other) {
  if (one.queue().is_deep()) co_await one.delivery();
  if (other.queue().is_deep()) co_await other.delivery();
}

net::Task<> put_off_while_queues_move(RawSide& one, RawSide& other, net::Deadline& deadline, Duration idle) {
  for (;;) {
    co_await net::sleep_for(reset_poll_interval);
    if (one.queue().has_moved() || other.queue().has_moved()) deadline.reset(idle);
  }
}

}  // namespace

net::Task<Status> relay_bytes(net::Stream& client, net::Stream& upstream, RequestContext& context, Meters meters,
                              Onlooker* onlooker) {
  const Duration idle = context.idle_timeout();
  RawSide client_side(client, onlooker, context.memory);
  RawSide upstream_side(upstream, onlooker, context.memory);
  net::Deadline deadline(idle);
  BodyPump up(context.bytes_up, deadline, idle, meters.up);
  BodyPump down(context.bytes_down, deadline, idle, meters.down);
  // Bytes that a budget counts are paid for before they leave, so they take the long way.
  if (onlooker == nullptr && !meters.up) client_side.splice_to(upstream_side, up);
  if (onlooker == nullptr && !meters.down) upstream_side.splice_to(client_side, down);
  net::Task<Status> sending = up.run(client_side, upstream_side);
  context.is_sending = false;  // From here on, what the socket holds counts too.
  const net::Upload upload([&] {
    return net::combined(sending.done() ? net::Progress() : context.bytes_up, net::progress_of(upstream.wire()));
  });
  net::Task<Status> returning = down.run(upstream_side, client_side);
  net::Task<> expiry = deadline.expired();
  const net::Task<> following = put_off_while_queues_move(client_side, upstream_side, deadline, idle);
  const auto timed_out = [&] {
    return Error{down.is_waiting_for_sink() ? Reason::client_timeout : Reason::upstream_timeout, std::string(stalled)};
  };

  net::Task<> abandoned = reset_while_stalled(client);
  co_await net::first_of(sending, returning, expiry, abandoned);
  if (!sending.done() && !returning.done()) co_return abandoned.done() ? client.broken() : timed_out();
  const bool client_is_done = sending.done();
  net::Task<Status>& remaining = client_is_done ? returning : sending;
  Status first = (client_is_done ? sending : returning).result();
  // A peer that takes no more may have sent its reason first, so the other direction runs to its own end.
  if (!first && !(client_is_done ? up : down).is_waiting_for_sink()) co_return first;

  net::Stream& quiet = client_is_done ? client : upstream;
  net::Task<> reset = reset_of(quiet);
  co_await net::first_of(remaining, reset, expiry);
  if (first && !remaining.done() && !reset.done()) co_return timed_out();
  Status last = remaining.done() ? remaining.result() : Status(quiet.broken());
  if (!first && !last) co_return first;

  // A failure is passed on as a reset, which would drop the end of what went whole in the other direction.
  RawSide& owed = (client_is_done ? first : last) ? upstream_side : client_side;
  net::Task<> delivery = first && last ? delivery_of_deep_queues(client_side, upstream_side) : owed.delivery();
  co_await net::first_of(delivery, expiry);
  if (!first) co_return first;
  if (!last || delivery.done()) co_return last;
  const bool client_has_all = net::unacknowledged(client.wire().descriptor()) == 0;
  co_return Error{client_has_all ? Reason::upstream_timeout : Reason::client_timeout, std::string(stalled)};
}

}  // namespace penstock::pipeline
