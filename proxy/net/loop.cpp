#include "proxy/net/loop.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <system_error>
#include <utility>

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "proxy/net/loop_core.hpp"
#include "proxy/net/watch.hpp"

namespace penstock::net {
namespace {

constexpr int events_per_turn = 128;
constexpr int no_limit = -1;

thread_local Loop* current_loop = nullptr;

}  // namespace

Loop::Core::Core() : poller(::epoll_create1(EPOLL_CLOEXEC)), doorbell(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  // Each write is an edge, so the count never has to be read.
  epoll_event interest{.events = EPOLLIN | EPOLLET};
  if (!poller || !doorbell || ::epoll_ctl(poller.get(), EPOLL_CTL_ADD, doorbell.get(), &interest) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make an event loop");
  }
}

int Loop::Core::milliseconds_to_wait(Instant now) const {
  using std::chrono::milliseconds;
  if (!ready.empty() || !yielded.empty()) return 0;
  if (alarms.empty()) return no_limit;
  const Duration left = std::clamp<Duration>(alarms.begin()->due - now, {}, std::chrono::hours(1));
  return static_cast<int>(std::chrono::ceil<milliseconds>(left).count());
}

bool Loop::Core::collect_events(int milliseconds) {
  std::array<epoll_event, events_per_turn> events;
  const int count = ::epoll_wait(poller.get(), events.data(), events_per_turn, milliseconds);
  bool rang = false;
  for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(std::max(count, 0)))) {
    if (event.data.ptr != nullptr) {
      static_cast<Watch*>(event.data.ptr)->note_events(event.events);
    } else {
      rang = true;
    }
  }
  return rang;
}

void Loop::Core::ring_due_alarms(Instant now) {
  while (!alarms.empty() && alarms.begin()->due <= now) {
    Alarm& alarm = *alarms.begin();
    alarm.unlink();
    alarm.rung.notify();
  }
}

void Loop::Core::run_posted() {
  std::vector<std::function<void()>> batch;
  {
    const std::lock_guard lock(posted_mutex);
    batch.swap(posted);
  }
  for (std::function<void()>& work : batch) {
    std::exchange(work, {})();
    run_ready();
  }
}

void Loop::Core::run_ready() {
  while (!ready.empty()) {
    const Waiter& waiter = ready.front();
    ready.pop_front();
    waiter.resume();
  }
}

Loop::Loop(const Clock& clock) : clock_(clock), core_(std::make_unique<Core>()) {}

Loop::~Loop() {
  if (current_loop == this) current_loop = nullptr;
}

void Loop::enter() { current_loop = this; }

Loop& Loop::current() { return *current_loop; }

void Loop::run() {
  while (!core_->stopped) run_once(true);
}

void Loop::run_once(bool may_wait) {
  Core& core = *core_;
  const bool rang = core.collect_events(may_wait ? core.milliseconds_to_wait(now()) : 0);
  core.ring_due_alarms(now());
  if (rang) core.run_posted();
  core.run_ready();
  core.ready.splice(core.ready.end(), core.yielded);
  core.run_ready();
}

void Loop::stop() {
  core_->stopped = true;
  ::eventfd_write(core_->doorbell.get(), 1);
}

void Loop::post(std::function<void()> work) {
  // The ring is inside the lock too: once the work has run, the loop may be destroyed.
  const std::lock_guard lock(core_->posted_mutex);
  core_->posted.push_back(std::move(work));
  if (core_->posted.size() == 1) ::eventfd_write(core_->doorbell.get(), 1);
}

Waiter Loop::yield() { return Waiter(core_->yielded); }

void Signal::notify() {
  if (waiters_.empty()) return;
  auto& ready = Loop::current().core().ready;
  ready.splice(ready.end(), waiters_);
}

void Alarm::schedule(Instant when) {
  unlink();
  due = when;
  Loop::current().core().alarms.insert(*this);
}

}  // namespace penstock::net
