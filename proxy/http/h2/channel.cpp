#include "proxy/http/h2/channel.hpp"

#include <algorithm>
#include <chrono>

#include "proxy/http/h2/session.hpp"

namespace penstock::http::h2 {
namespace {

constexpr std::size_t piece_size = 32 * 1024;
// Half of a window is given back at a time, so these carry 200 MB/s, up to a round trip of 20 ms.
constexpr std::int64_t window_per_microsecond = 400;
constexpr std::int64_t widest_window = std::int64_t{8} << 20U;
constexpr std::size_t max_kept_output = 256 * 1024;

/// Text that is not small goes straight to its full size, so it is not copied as it grows and its block can be reused.
void make_room(std::string& text, std::size_t more, std::size_t full_size) {
  if (text.size() + more > full_size / 4 && text.capacity() < full_size) text.reserve(full_size);
}

}  // namespace

void Channel::attach(Session& session, std::int32_t id) {
  session_ = &session;
  id_ = id;
  session.add(id, *this);
}

void Channel::detach(std::uint32_t error_code) {
  if (session_ == nullptr) return;
  if (!input_ended_ || !output_sent_) nghttp2_submit_rst_stream(session_->get(), NGHTTP2_FLAG_NONE, id_, error_code);
  std::exchange(session_, nullptr)->remove(id_);
}

void Channel::fail(std::uint32_t error_code, Error error) {
  detach(error_code);
  if (!failure_) failure_ = std::move(error);
  changed_.notify();
  failed_.notify();
}

void Channel::on_close(std::uint32_t /*error_code*/, const Error& cause) {
  session_ = nullptr;
  if (!input_ended_ || !output_sent_) failure_ = cause;
  changed_.notify();
  if (failure_) failed_.notify();
}

net::Task<> Channel::closed() {
  while (session_ != nullptr) co_await changed_.wait();
}

void Channel::on_fields(FieldBlock& block, bool /*ends_stream*/) {
  Result<Fields> fields = block.take_trailers();
  if (!fields) return fail(NGHTTP2_CANCEL, session_->blame(fields.error()));
  trailers() = std::move(*fields);
}

void Channel::on_data(std::string_view data) {
  if (data.empty()) return;
  // A slow reader holds a piece twice over, so only one that keeps up gets large ones.
  const std::size_t most = is_wide_ ? piece_size : piece_size / 2;
  while (!data.empty()) {
    if (input_.empty() || input_.back().size() >= most) input_.emplace_back();
    const std::string_view part = data.substr(0, most - input_.back().size());
    make_room(input_.back(), part.size(), most);
    input_.back().append(part);
    data.remove_prefix(part.size());
  }
  changed_.notify();
}

void Channel::on_input_end() {
  input_ended_ = true;
  changed_.notify();
}

void Channel::widen(std::int32_t window) {
  if (session_ == nullptr || input_ended_) return;
  is_wide_ = true;
  nghttp2_session_set_local_window_size(session_->get(), NGHTTP2_FLAG_NONE, id_, window);
  session_->send_soon();
}

std::int32_t Channel::useful_window() const {
  const std::int64_t microseconds = session_ != nullptr ? session_->round_trip() / std::chrono::microseconds(1) : 0;
  return static_cast<std::int32_t>(
      std::clamp<std::int64_t>(microseconds * window_per_microsecond, wide_window, widest_window));
}

net::Task<Result<Chunk>> Channel::read() {
  if (session_ != nullptr && !input_ended_ && !being_read_.empty()) {
    nghttp2_session_consume_stream(session_->get(), id_, being_read_.size());
    if (nghttp2_session_want_write(session_->get()) != 0) session_->send_soon();
  }
  std::string().swap(being_read_);
  while (input_.empty() && !input_ended_) {
    if (failure_) co_return *failure_;
    co_await changed_.wait();
  }
  if (!input_.empty()) {
    being_read_ = std::move(input_.front());
    input_.pop_front();
  }
  co_return Chunk{being_read_, input_ended_ && input_.empty()};
}

void Channel::resume_output() {
  if (session_ == nullptr) return;
  if (std::exchange(output_deferred_, false)) nghttp2_session_resume_data(session_->get(), id_);
  session_->send_soon();
}

void Channel::keep_output(bool keep) {
  keeps_output_ = keep;
  free_output_if_sent();
}

/// The stream may stay open for a long time yet.
void Channel::free_output_if_sent() {
  if (keeps_output_ || produced_ < output_.size()) return;
  std::string().swap(output_);
  produced_ = 0;
}

void Channel::queue(std::string_view data) {
  if (data.empty()) return;
  keeps_output_ = keeps_output_ && output_.size() + data.size() <= max_kept_output;
  if (!keeps_output_) output_.erase(0, std::exchange(produced_, 0));
  make_room(output_, data.size(), keeps_output_ || peer_keeps_up() ? net::Buffer::block_size : piece_size);
  output_.append(data);
  resume_output();
}

void Channel::queue_end(const Fields& trailers) {
  output_ended_ = true;
  if (!trailers.empty()) output_trailers_ = trailers;
  resume_output();
}

bool Channel::has_plenty_queued() const {
  const std::size_t queued = output_.size() - produced_;
  return queued >= piece_size || (queued >= piece_size / 2 && !peer_keeps_up());
}

bool Channel::peer_keeps_up() const {
  if (session_ == nullptr || !session_->stream().wire().peer_keeps_up()) return false;
  return ever_produced_ >= wide_window / 2 ||
         nghttp2_session_get_stream_remote_window_size(session_->get(), id_) >= wide_window / 2;
}

ssize_t Channel::produce(std::size_t most, std::uint32_t& flags) {
  const std::size_t count = std::min(most, output_.size() - produced_);
  if (count == 0 && !output_ended_) {
    output_deferred_ = true;
    return NGHTTP2_ERR_DEFERRED;
  }
  flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (produced_ + count < output_.size()) return static_cast<ssize_t>(count);

  if (output_ended_) flags |= NGHTTP2_DATA_FLAG_EOF;
  if (output_ended_ && !output_trailers_.empty()) {
    flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    const auto list = field_list({}, output_trailers_, std::nullopt);
    if (nghttp2_submit_trailer(session_->get(), id_, list.data(), list.size()) != 0) {
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
  }
  return static_cast<ssize_t>(count);
}

void Channel::write_output(net::Stream& stream, std::size_t size) {
  stream.write(std::string_view(output_).substr(produced_, size));
  produced_ += size;
  ever_produced_ += size;
  if (produced_ < output_.size()) return;
  free_output_if_sent();
  changed_.notify();
}

void Channel::on_head_sent() {
  if (unsent_heads_ == 0) return;
  --unsent_heads_;
  changed_.notify();
}

void Channel::on_output_end() {
  output_sent_ = true;
  changed_.notify();
}

net::Task<Status> Channel::drain() {
  while (!output_sent_ && (output_ended_ || unsent_heads_ > 0 || produced_ < output_.size() || failure_)) {
    if (failure_) co_return *failure_;
    co_await changed_.wait();
  }
  co_return Status();
}

bool Channel::rewind() {
  if (!keeps_output_) return false;
  session_ = nullptr;
  produced_ = 0;
  output_sent_ = output_deferred_ = false;
  changed_.notify();
  return true;
}

}  // namespace penstock::http::h2
