#include "proxy/net/loop.hpp"

#include <algorithm>
#include <utility>

#include <boost/asio/post.hpp>

#include "proxy/net/loop_core.hpp"

namespace penstock::net {
namespace {

constexpr int handlers_per_turn = 8;
// Asio's timer stands still while the machine is suspended, and our clock does not.
constexpr Duration longest_timer = std::chrono::seconds(1);

thread_local Loop* current_loop = nullptr;

}  // namespace

void Loop::Core::run_ready() {
  if (ready.empty()) return;
  counted_until = clock.now();
  while (!ready.empty()) {
    Waiter& waiter = ready.front();
    ready.pop_front();
    if (is_used_up(waiter.lane())) {
      slices[waiter.lane()].put_off.push_back(waiter);
      continue;
    }
    current_lane = waiter.lane();
    waiter.resume();
    count_time();
  }
  current_lane = shared_lane;
}

void Loop::Core::count_time() {
  const Instant now = clock.now();
  const Duration elapsed = now - std::exchange(counted_until, now);
  if (current_lane == shared_lane || is_used_up(current_lane)) return;
  slices[current_lane].used += elapsed;
  if (!is_used_up(current_lane)) return;
  used_up.push_back(current_lane);
  post_turn();
}

// Asio looks for new events before it runs what is posted.
void Loop::Core::post_turn() {
  if (std::exchange(is_turn_posted, true)) return;
  boost::asio::post(io, [this] {
    is_turn_posted = false;
    for (const Lane lane : used_up) {
      slices[lane].used = {};
      ready.splice(ready.end(), slices[lane].put_off);
    }
    used_up.clear();
    ready.splice(ready.end(), yielded);
    run_ready();
  });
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
  const Instant now = clock.now();
  timer_due = std::min(due, now + longest_timer);
  timer.expires_after(timer_due - now);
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
    current_lane = shared_lane;
    core.run_ready();
  });
}

Waiter Loop::yield() {
  core_->post_turn();
  return Waiter(core_->yielded);
}

Waiter Loop::defer() { return Waiter(core_->ready); }

Waiter Loop::checkpoint() {
  core_->count_time();
  return core_->is_used_up(current_lane) ? Waiter(core_->slices[current_lane].put_off) : Waiter();
}

void Loop::enter_lane(Lane lane) {
  core_->count_time();
  current_lane = lane;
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
