#include "proxy/telemetry/exporter.hpp"

#include <algorithm>
#include <random>
#include <utility>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/until.hpp"

namespace penstock::telemetry {
namespace {

constexpr std::size_t max_complaint_size = 500;

/// From half of it to all of it, so that replicas do not come back together.
Duration with_jitter(Duration backoff) {
  std::random_device random;
  return Duration(std::uniform_int_distribution<Duration::rep>(backoff.count() / 2, backoff.count())(random));
}

}  // namespace

Status Exporter::start(const Clock& clock, const std::function<Result<upstream::Connector>()>& connect) {
  auto started = net::LoopThread<upstream::Connector>::start(clock, connect);
  if (!started) return started.error();
  thread_ = std::move(*started);
  thread_->spawn([this] { return run(); });
  return {};
}

Exporter::~Exporter() {
  if (!thread_) return;
  const std::future<void> ended = ended_.get_future();
  const std::uint64_t dropped_before = dropped_;
  thread_->post([this] {
    is_closing_ = true;
    woken_.notify();
  });
  ended.wait_for(last_flush);
  thread_->halt();
  if (const std::uint64_t unsent = added_ - sent_ - dropped_before; unsent != 0) {
    report_(fmt::format("telemetry: the last {} records were not exported", unsent));
  }
}

void Exporter::add(std::string_view lines) {
  std::unique_lock lock(mutex_);
  const bool had_a_batch = queued_size_ >= max_batch_size;
  while (!lines.empty()) {
    const std::string_view line = take_until(lines, '\n');
    ++added_;
    if (queued_size_ + line.size() > max_queued_size) {
      ++dropped_;
      continue;
    }
    queue_.emplace_back(line);
    queued_size_ += line.size();
  }
  const bool fills_a_batch = !had_a_batch && queued_size_ >= max_batch_size;
  lock.unlock();
  if (fills_a_batch) thread_->post([this] { woken_.notify(); });
}

bool Exporter::has_a_full_batch() {
  const std::scoped_lock lock(mutex_);
  return queued_size_ >= max_batch_size;
}

std::vector<std::string> Exporter::take_batch() {
  std::vector<std::string> batch;
  const std::scoped_lock lock(mutex_);
  for (std::size_t size = 0; !queue_.empty() && size < max_batch_size; queue_.pop_front()) {
    size += queue_.front().size();
    queued_size_ -= queue_.front().size();
    batch.push_back(std::move(queue_.front()));
  }
  return batch;
}

net::Task<> Exporter::pause(Duration duration, bool until_a_batch) {
  net::Task<> sleeping = net::sleep_for(duration);
  while (!sleeping.done() && !is_closing_ && !(until_a_batch && has_a_full_batch())) {
    co_await net::until(woken_, sleeping);
  }
}

net::Task<> Exporter::run() {
  while (!has_given_up_) {
    co_await pause(gathering_time, true);
    std::vector<std::string> batch = take_batch();
    if (batch.empty() && is_closing_) break;
    if (!batch.empty()) co_await deliver(std::move(batch));
  }
  ended_.set_value();
}

net::Task<> Exporter::deliver(std::vector<std::string> batch) {
  const std::string body = encode_logs(batch, resource_);
  const net::Loop& loop = net::Loop::current();
  const Instant deadline = loop.now() + time_for_a_batch;
  for (Duration backoff = first_backoff;; backoff = std::min(2 * backoff, longest_backoff)) {
    const Delivery delivery = co_await collector_.post(thread_->local(), body);
    tell_operator(delivery.complaint);
    if (delivery.kind == Delivery::Kind::retry && !is_closing_) {
      const Duration wait = std::max(with_jitter(backoff), delivery.retry_after.value_or(Duration::zero()));
      co_await pause(std::min(wait, time_for_a_batch), false);
      if (loop.now() < deadline) continue;
    }
    const std::uint64_t count = batch.size();
    const std::uint64_t lost = delivery.kind == Delivery::Kind::taken ? std::min(delivery.rejected, count) : count;
    sent_ += count - lost;
    dropped_ += lost;
    has_given_up_ = is_closing_ && delivery.kind == Delivery::Kind::retry;
    co_return;
  }
}

// Once for each spell of trouble, since a collector may word every complaint afresh.
void Exporter::tell_operator(const std::string& complaint) {
  if (std::exchange(has_complained_, !complaint.empty()) == !complaint.empty()) return;
  const std::string masked = secrets_.matcher()->masked_for_log(complaint);
  report_(complaint.empty() ? "telemetry is exported again"
                            : "telemetry is not exported: " + printable(masked.substr(0, max_complaint_size)));
}

}  // namespace penstock::telemetry
