#include "proxy/tls/stream.hpp"

#include "policy/base/text.hpp"
#include "proxy/net/deadline.hpp"

namespace penstock::net {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t least_read = 16 * 1024;
// With TLS state and the frames of its tasks.
constexpr std::size_t idle_connection_size = 32 * 1024;
constexpr Duration max_lingering = 30s;
constexpr Duration max_lingering_silence = 5s;

Task<bool> linger(Stream& stream) {
  if (const Status ended = co_await stream.end_output(); !ended) co_return false;
  for (;;) {
    stream.input().clear();
    const auto outcome = co_await within(max_lingering_silence, stream.fill());
    if (outcome != Input::data) co_return true;
  }
}

}  // namespace

Task<bool> Stream::start_tls(Ssl ssl) {
  if (!ssl) co_return false;
  tls_ = std::make_unique<TlsLayer>(std::move(ssl), wire_, std::move(input_), std::move(tls_));
  only_carries_ = false;
  for (;;) {
    const Input outcome = tls_->continue_handshake();
    const bool sent = co_await wire_.send();  // After a failure this is the alert.
    if (!sent || outcome != Input::would_block) co_return sent&& outcome == Input::data;
    count_memory();
    co_await wire_.await_input();
  }
}

void Stream::count_memory() {
  if (!memory_.account()) return;
  memory_.set(idle_connection_size + input_.capacity() + wire_.output().capacity() + (tls_ ? tls_->footprint() : 0));
}

Received Stream::receive() {
  if (tls_ ? !tls_->may_read() : !wire_.may_receive()) return {Input::would_block};
  const std::span<char> room = input_.prepare(input_.empty() && !is_narrow_ ? Buffer::block_size : least_read);
  const Received received = tls_ ? tls_->read(room) : wire_.receive(room);
  input_.commit(received.size);
  return received;
}

Task<Input> Stream::fill() {
  for (;;) {
    const Received received = receive();
    if (tls_ && !tls_->is_renegotiating()) renegotiated_.notify();
    if (received.outcome != Input::would_block) co_return received.outcome;
    input_.shrink();
    if (tls_ && tls_->take_has_answered()) co_await wire_.send();
    count_memory();
    co_await wire_.await_input();
  }
}

Task<std::size_t> Stream::splice_to(Stream& other) {
  if (tls_ || other.tls_ || !input_.empty()) co_return 0;
  const std::size_t sent = wire_.splice_to(other.wire_, input_);
  if (sent > 0 || !input_.empty() || wire_.may_receive()) co_return sent;
  input_.shrink();
  count_memory();
  // Only once, since splice never gets past urgent data.
  co_await wire_.await_input();
  co_return wire_.splice_to(other.wire_, input_);
}

void Stream::write(std::string_view bytes) {
  if (tls_) {
    tls_->write(bytes);
  } else {
    wire_.output().append(bytes);
  }
}

Task<Status> Stream::flush() {
  while (tls_ && tls_->is_renegotiating()) co_await renegotiated_.wait();
  if (tls_ && !tls_->seal()) co_return broken();
  count_memory();
  if (const bool sent = co_await wire_.send(); !sent) co_return broken();
  co_return Status();
}

Task<Status> Stream::end_output() {
  if (output_ended_) co_return Status();
  while (tls_ && tls_->is_renegotiating()) co_await renegotiated_.wait();
  if (tls_ && !tls_->write_close_notify()) co_return broken();
  if (const bool sent = co_await wire_.send_last(); !sent) co_return broken();
  wire_.end_output();
  output_ended_ = true;
  co_return Status();
}

std::string Stream::failure() const {
  if (tls_ && !tls_->failure().empty()) return tls_->failure();
  return wire_.error_number() != 0 ? describe_errno(wire_.error_number()) : "the connection was closed";
}

Error Stream::broken() const {
  if (peer_ == Peer::client) return {Reason::client_closed, "the client went away: " + failure()};
  return {Reason::upstream_failed, "the upstream went away: " + failure()};
}

Task<> close_gently(Stream& stream) { co_await within(max_lingering, linger(stream)); }

}  // namespace penstock::net
