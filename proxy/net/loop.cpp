#include "proxy/net/loop.hpp"

#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

#include "proxy/net/loop_core.hpp"

namespace penstock::net {
namespace {

thread_local Loop* current_loop = nullptr;

}  // namespace

void Loop::Core::run_ready() {
  while (!ready.empty()) {
    const Waiter& waiter = ready.front();
    ready.pop_front();
    waiter.resume();
  }
}

void Loop::Core::schedule(Alarm& alarm) {
  alarms.insert(alarm);
  if (alarm.due < timer_due) arm_timer();
}

void Loop::Core::ring_due_alarms() {
  const Instant now = clock.now();
  while (!alarms.empty() && alarms.begin()->due <= now) {
    Alarm& alarm = *alarms.begin();
    alarm.unlink();
    alarm.rung.notify();
  }
}

void Loop::Core::arm_timer() {
  timer_due = alarms.empty() ? Instant::max() : alarms.begin()->due;
  if (alarms.empty()) return;
  timer.expires_after(timer_due - clock.now());
  timer.async_wait([this](const boost::system::error_code& cancelled) {
    if (cancelled) return;
    ring_due_alarms();
    arm_timer();
    run_ready();
  });
}

Loop::Loop(const Clock& clock) : clock_(clock), core_(std::make_unique<Core>(clock)) {}

Loop::~Loop() {
  if (current_loop == this) current_loop = nullptr;
}

void Loop::enter() { current_loop = this; }

Loop& Loop::current() { return *current_loop; }

void Loop::run() {
  const auto keep_running = boost::asio::make_work_guard(core_->io);
  core_->run_ready();
  core_->io.run();
}

void Loop::run_once(bool may_wait) {
  core_->io.restart();
  const auto keep_running = boost::asio::make_work_guard(core_->io);
  core_->ring_due_alarms();
  const bool had_work = !core_->ready.empty();
  core_->run_ready();
  if (core_->io.poll() == 0 && !had_work && may_wait) core_->io.run_one();
}

void Loop::stop() { core_->io.stop(); }

void Loop::post(std::function<void()> work) {
  boost::asio::post(core_->io, [core = core_.get(), work = std::move(work)] {
    work();
    core->run_ready();
  });
}

Waiter Loop::yield() {
  if (core_->yielded.empty()) {
    post([core = core_.get()] { core->ready.splice(core->ready.end(), core->yielded); });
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
  Loop::current().core().schedule(*this);
}

}  // namespace penstock::net
