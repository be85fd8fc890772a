#include "proxy/audit/writer.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/core.h>

#include "policy/types/text.hpp"

namespace penstock::audit {
namespace {

using namespace std::chrono_literals;

// A batch is gathered for a quarter of the 100 ms that a record may take, or until it is this large.
constexpr auto gathering_time = 25ms;
constexpr std::size_t batch_size = std::size_t{256} << 10;
constexpr auto retry_interval = 100ms;
constexpr std::string_view backlog_is_full = "its backlog is full";

// With every signal blocked, a closed pipe or a file size limit is an error to report and not the end of the process.
template <class Function>
std::thread start_without_signals(Function function) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread(std::move(function));
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

}  // namespace

Writer::Writer(Destination destination, Chain chain, const Clock& clock, Bounds bounds, Report report)
    : destination_(std::move(destination)),
      stderr_(Destination::inherit(STDERR_FILENO, "stderr")),
      report_(std::move(report)),
      clock_(clock),
      bounds_(bounds),
      chain_(std::move(chain)),
      thread_(start_without_signals([this] { run(); })) {}

Writer::~Writer() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Writer::enqueue(std::string_view line) {
  std::unique_lock lock(mutex_);
  if (backlog_ >= bounds_.memory) {
    ++lost_;
    return;
  }
  const std::size_t queued = queue_.size();
  queue_ += line;
  backlog_ += line.size();
  if (backlog_ >= bounds_.backlog) full_ = true;
  lock.unlock();
  if (queued == 0 || (queued < batch_size && queued + line.size() >= batch_size)) wake_.notify_one();
}

void Writer::run() {
  std::string batch;
  std::string output;
  while (take_batch(batch)) {
    // A slice at a time, so that a long backlog is not held twice.
    for (std::string_view rest = batch; !rest.empty();) {
      const std::size_t size_before = rest.size();
      output.clear();
      while (!rest.empty() && output.size() < batch_size) chain_.append_line(output, take_until(rest, '\n'));
      if (std::string_view unwritten = output; !deliver(unwritten)) {
        const std::scoped_lock lock(mutex_);
        for (const auto lines : {unwritten, rest, std::string_view(queue_)}) lost_ += std::ranges::count(lines, '\n');
        tell_operator(
            fmt::format("{} audit records could not be written to {} and are lost", lost_, destination_.name()));
        return;
      }
      release(size_before - rest.size());
    }
    batch.clear();
    if (batch.capacity() > 4 * batch_size) batch.shrink_to_fit();
  }
}

// False when the log is closing and nothing is left.
bool Writer::take_batch(std::string& batch) {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [this] { return closing_ || !queue_.empty() || lost_ > 0; });
  wake_.wait_for(lock, gathering_time, [this] { return closing_ || queue_.size() >= batch_size; });
  batch.swap(queue_);
  if (lost_ > 0) {
    const std::size_t size_before = batch.size();
    const auto message = fmt::format("{} records were dropped because the backlog was full", std::exchange(lost_, 0));
    append_members(batch, {.event = Event::lost, .message = message}, clock_.wall_time());
    batch += '\n';
    backlog_ += batch.size() - size_before;
  }
  return !batch.empty();
}

// Retries for as long as the log is open. The waiting is in real time, whatever clock stamps the records.
bool Writer::deliver(std::string_view& output) {
  Instant patience_from = system_clock().now();
  while (!output.empty()) {
    announce_change(backlog_is_full);
    const auto written = destination_.write_some(output);
    const bool progressed = written && *written > 0;
    if (progressed) {
      output.remove_prefix(*written);
      failing_ = false;
    } else if (!written) {
      failing_ = true;
      announce_change(written.error().message);
      std::this_thread::sleep_for(retry_interval);
    }
    const Instant now = system_clock().now();
    if (progressed || !closing_) {
      patience_from = now;
    } else if (now - patience_from >= bounds_.last_flush) {
      return false;
    }
  }
  return true;
}

void Writer::release(std::size_t size) {
  {
    const std::scoped_lock lock(mutex_);
    backlog_ -= size;
    // Not as soon as there is room, or a slow reader would have the log come and go with each slice.
    if (backlog_ <= bounds_.backlog / 2) full_ = false;
  }
  announce_change(backlog_is_full);
}

void Writer::announce_change(std::string_view cause) {
  if (available() == announced_available_) return;
  announced_available_ = !announced_available_;
  tell_operator(announced_available_ ? "the audit log is being written again"
                                     : fmt::format("the audit log is unavailable, so new requests get 503: {}", cause));
}

// One try, since stderr may be the very pipe that is stuck.
void Writer::tell_operator(std::string_view message) const {
  if (report_) return report_(std::string(message));
  if (stderr_) std::ignore = stderr_->write_some(fmt::format("penstock: {}\n", message));
}

}  // namespace penstock::audit
