#pragma once

#include <coroutine>
#include <cstddef>
#include <exception>
#include <new>
#include <optional>
#include <tuple>
#include <utility>

namespace penstock::net {

namespace detail {

struct PromiseBase {
  struct Finish : std::suspend_always {
    template <class Promise>
    std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> self) const noexcept {
      return self.promise().continuation;
    }
  };

  // Or g++ would free a frame without its size, which the allocator would then have to look up.
  static void* operator new(std::size_t size) { return ::operator new(size); }
  static void operator delete(void* frame, std::size_t size) noexcept { ::operator delete(frame, size); }

  std::suspend_never initial_suspend() const noexcept { return {}; }
  Finish final_suspend() const noexcept { return {}; }
  // Errors are values here, so an exception means exhausted memory or a bug. Stopping fails closed.
  void unhandled_exception() const noexcept { std::terminate(); }

  std::coroutine_handle<> continuation = std::noop_coroutine();
};

template <class T>
struct Promise : PromiseBase {
  void return_value(T result) { value.emplace(std::move(result)); }
  T take() { return std::move(*value); }

  std::optional<T> value;
};

template <>
struct Promise<void> : PromiseBase {
  void return_void() const {}
  void take() const {}
};

}  // namespace detail

/// A coroutine that starts at once and runs until it has to wait. It stays on the thread that started it.
///
/// Destroying a Task cancels it: its locals are destroyed where it waits. That is safe because a wait never lends a
/// buffer to the kernel, and a wake-up only ever comes from the Loop. A task must not destroy itself or its callers.
template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : detail::Promise<T> {
    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task& operator=(Task other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool done() const { return handle_.done(); }
  /// Only when done, and only once.
  T result() { return handle_.promise().take(); }
  void when_done(std::coroutine_handle<> next) { handle_.promise().continuation = next; }

  auto operator co_await() {
    struct Awaiter {
      Task& task;
      bool await_ready() const { return task.done(); }
      void await_suspend(std::coroutine_handle<> caller) { task.when_done(caller); }
      T await_resume() { return task.result(); }
    };
    return Awaiter{*this};
  }

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

/// Waits until one of the tasks is done. The others go on running.
template <class... Tasks>
class FirstOf {
 public:
  explicit FirstOf(Tasks&... tasks) : tasks_(tasks...) {}

  bool await_ready() const {
    return std::apply([](auto&... task) { return (task.done() || ...); }, tasks_);
  }
  void await_suspend(std::coroutine_handle<> caller) { link(caller); }
  void await_resume() { link(std::noop_coroutine()); }

 private:
  void link(std::coroutine_handle<> next) {
    std::apply([next](auto&... task) { (task.when_done(next), ...); }, tasks_);
  }

  std::tuple<Tasks&...> tasks_;
};

template <class... Tasks>
FirstOf<Tasks...> first_of(Tasks&... tasks) {
  return FirstOf<Tasks...>(tasks...);
}

}  // namespace penstock::net
