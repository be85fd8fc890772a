#include "proxy/pipeline/relay/body_pump.hpp"

#include <algorithm>

#include "proxy/net/loop.hpp"

namespace penstock::pipeline {

namespace {

constexpr std::uint64_t most_of_a_first_window = 48 * 1024;
constexpr std::uint64_t more_than_sockets_hold = std::uint64_t{16} << 20U;

}  // namespace

void BodyPump::consider_widening(const http::Sink& sink) {
  const bool is_taken = bytes_ >= more_than_sockets_hold || (bytes_ >= most_of_a_first_window && sink.keeps_up());
  if (is_taken) widen_to(http::wide_window);
}

void BodyPump::consider_doubling() {
  if (bytes_ >= static_cast<std::uint64_t>(window_)) widen_to(std::min(2 * window_, origin_->useful_window()));
}

void BodyPump::widen_to(std::int32_t window) {
  if (window <= window_ || !memory_->add_if_plentiful(static_cast<std::size_t>(window - window_))) return;
  window_ = window;
  origin_->widen(window);
}

net::Task<Status> BodyPump::run(http::Source& source, http::Sink& sink) {
  for (;;) {
    net::Task<Result<http::Chunk>> reading = source.read();
    if (!reading.done()) {
      waiting_ = Waiting::sink;
      if (Status flushed = co_await sink.flush(); !flushed) co_return flushed;
      waiting_ = Waiting::source;
      if (window_ > 0 && !reading.done()) consider_doubling();
    }
    const Result<http::Chunk> chunk = co_await reading;
    if (!chunk) co_return chunk.error();
    const bool last = chunk->last;
    deadline_.reset(idle_);
    if (meter_ && !meter_.try_charge(chunk->data.size())) {
      if (Status paid = co_await write_metered(chunk->text(), sink); !paid) co_return paid;
    } else {
      bytes_ += chunk->data.size();
      sink.write(chunk->text());
    }
    if (last && meter_) {
      Status paid = co_await meter_.charge_all(size_of(source.trailers()));
      cut_ = !paid;
      if (cut_) co_return paid;
    }
    if (last) sink.finish(source.trailers());
    if (last || sink.full()) {
      waiting_ = Waiting::sink;
      if (Status flushed = co_await sink.flush(); !flushed) co_return flushed;
    }
    if (last) break;
    if (origin_ != nullptr && window_ == 0) consider_widening(sink);
    co_await net::Loop::current().checkpoint();
  }
  waiting_ = Waiting::nothing;
  co_return Status();
}

net::Task<Status> BodyPump::write_metered(std::string_view data, http::Sink& sink) {
  while (!data.empty()) {
    const Result<std::uint64_t> paid = co_await meter_.charge_some(data.size());
    if (!paid) {
      waiting_ = Waiting::sink;
      co_await net::within(time_to_flush_a_cut, sink.flush());
      waiting_ = Waiting::nothing;
      cut_ = true;
      co_return paid.error();
    }
    bytes_ += *paid;
    sink.write(data.substr(0, *paid));
    data.remove_prefix(*paid);
  }
  co_return Status();
}

}  // namespace penstock::pipeline
