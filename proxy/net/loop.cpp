#include "proxy/net/loop.hpp"

#include <utility>

#include <boost/asio/post.hpp>

#include "proxy/net/loop_core.hpp"

namespace penstock::net {
namespace {

constexpr int handlers_per_turn = 8;

thread_local Loop* current_loop = nullptr;

}  // namespace

void Loop::Core::run_ready() {
  while (!ready.empty()) {
    const Waiter& waiter = ready.front();
    ready.pop_front();
    waiter.resume();
  }
}

void Loop::Core::ring_due_alarms() {
  for (const Instant now = clock.now(); !alarms.empty() && alarms.begin()->due <= now;) {
    Alarm& alarm = *alarms.begin();
    alarm.unlink();
    alarm.rung.notify();
  }
  if (!alarms.empty()) set_timer(alarms.begin()->due);
  run_ready();
}

// A timer that is early is left alone, so most alarms cost no system call.
void Loop::Core::set_timer(Instant due) {
  if (due >= timer_due) return;
  timer_due = due;
  timer.expires_after(due - clock.now());
  timer.async_wait([this](const boost::system::error_code& cancelled) {
    if (cancelled) return;
    timer_due = Instant::max();
    ring_due_alarms();
  });
}

Loop::Loop(const Clock& clock) try : clock_(clock), core_(std::make_unique<Core>(clock)) {
} catch (const boost::system::system_error& failure) {
  throw std::system_error(failure.code(), "cannot make an event loop");
}

Loop::~Loop() {
  if (current_loop == this) current_loop = nullptr;
}

void Loop::enter() { current_loop = this; }

Loop& Loop::current() { return *current_loop; }

void Loop::run() {
  core_->run_ready();
  core_->io.run();
}

void Loop::run_once(bool may_wait) {
  const bool is_due = !core_->alarms.empty() && core_->alarms.begin()->due <= now();
  if (may_wait && !is_due && core_->ready.empty()) core_->io.run_one();
  core_->ring_due_alarms();
  for (int count = 0; count < handlers_per_turn && core_->io.poll_one() > 0;) ++count;
}

void Loop::stop() { core_->io.stop(); }

void Loop::post(std::function<void()> work) {
  boost::asio::post(core_->io, [&core = *core_, work = std::move(work)]() mutable {
    std::exchange(work, {})();
    core.run_ready();
  });
}

Waiter Loop::yield() {
  if (!std::exchange(core_->is_turn_posted, true)) {
    boost::asio::post(core_->io, [&core = *core_] {
      core.is_turn_posted = false;
      core.ready.splice(core.ready.end(), core.yielded);
      core.run_ready();
    });
  }
  return Waiter(core_->yielded);
}

void Signal::notify() {
  if (waiters_.empty()) return;
  auto& ready = Loop::current().core().ready;
  ready.splice(ready.end(), waiters_);
}

void Alarm::schedule(Instant when) {
  unlink();
  due = when;
  Loop::Core& core = Loop::current().core();
  core.alarms.insert(*this);
  core.set_timer(when);
}

}  // namespace penstock::net
