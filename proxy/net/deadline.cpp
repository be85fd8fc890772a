#include "proxy/net/deadline.hpp"

#include "proxy/net/loop.hpp"

namespace penstock::net {

void Deadline::reset(Duration from_now) {
  due_ = Loop::current().now() + from_now;
  if (alarm_.is_linked() && due_ < alarm_.due) alarm_.schedule(due_);
}

Task<> Deadline::expired() {
  do {
    if (!alarm_.is_linked()) alarm_.schedule(due_);
    co_await alarm_.rung.wait();
  } while (Loop::current().now() < due_);
}

Task<> sleep_for(Duration duration) {
  Alarm alarm;
  alarm.schedule(Loop::current().now() + duration);
  co_await alarm.rung.wait();
}

}  // namespace penstock::net
