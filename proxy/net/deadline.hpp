#pragma once

#include <optional>

#include <boost/intrusive/set.hpp>

#include "policy/base/clock.hpp"
#include "proxy/net/signal.hpp"
#include "proxy/net/task.hpp"

namespace penstock::net {

/// An entry in the Loop's timetable.
struct Alarm : boost::intrusive::set_base_hook<AutoUnlink> {
  void schedule(Instant when);
  bool operator<(const Alarm& other) const { return due < other.due; }

  Instant due;
  Signal rung;
};

/// A time limit that can be moved. Putting it off only stores the time, so doing that on every read is cheap.
class Deadline {
 public:
  explicit Deadline(Duration from_now) { reset(from_now); }

  void reset(Duration from_now);
  Task<> expired();

 private:
  Instant due_;
  Alarm alarm_;
};

Task<> sleep_for(Duration duration);

/// The task's result, or nothing if the deadline comes first. The task is then cancelled.
template <class T>
Task<std::optional<T>> before(Deadline& deadline, Task<T> work) {
  Task<T> task = std::move(work);  // A local ends with the body; a parameter would outlive it.
  if (!task.done()) {
    Task<> expiry = deadline.expired();
    co_await first_of(task, expiry);
    if (!task.done()) co_return std::nullopt;
  }
  co_return task.result();
}

template <class T>
Task<std::optional<T>> within(Duration limit, Task<T> work) {
  if (work.done()) co_return work.result();
  Deadline deadline(limit);
  Task<std::optional<T>> limited = before(deadline, std::move(work));
  co_return co_await limited;
}

}  // namespace penstock::net
