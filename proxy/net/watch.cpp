#include "proxy/net/watch.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "proxy/net/loop_core.hpp"

namespace penstock::net {
namespace {

constexpr std::uint32_t failures = EPOLLERR | EPOLLHUP;
// A read stops short of an end, a failure or an urgent byte, and no later event tells of them again.
constexpr std::uint32_t interruptions = failures | EPOLLRDHUP | EPOLLPRI;

}  // namespace

Watch::Watch(int descriptor)
    : poller_(Loop::current().core().poller.get()),
      descriptor_(descriptor),
      interest_(EPOLLIN | interruptions | EPOLLET) {
  epoll_event interest{interest_, {.ptr = this}};
  // A socket that the kernel will not watch can never be served, so its next operation is made to fail.
  if (::epoll_ctl(poller_, EPOLL_CTL_ADD, descriptor_, &interest) != 0) {
    ::shutdown(descriptor_, SHUT_RDWR);
    short_reads_mislead_ = true;
  }
}

// Closing would not do: a child that is being started holds a copy of every descriptor.
Watch::~Watch() { ::epoll_ctl(poller_, EPOLL_CTL_DEL, descriptor_, nullptr); }

Waiter Watch::ask_again(Signal& answer) {
  epoll_event interest{interest_, {.ptr = this}};
  return ::epoll_ctl(poller_, EPOLL_CTL_MOD, descriptor_, &interest) == 0 ? answer.wait() : Loop::current().yield();
}

Waiter Watch::readable() { return ask_again(reading_); }

Waiter Watch::writable() {
  interest_ |= EPOLLOUT;
  return ask_again(writing_);
}

Waiter Watch::input() { return may_have_input_ ? Loop::current().yield() : reading_.wait(); }

void Watch::note_events(std::uint32_t events) {
  if ((events & interruptions) != 0) short_reads_mislead_ = true;
  if ((events & (EPOLLIN | interruptions)) != 0) {
    may_have_input_ = true;
    reading_.notify();
  }
  if ((events & (EPOLLOUT | failures)) != 0) writing_.notify();
}

}  // namespace penstock::net
