#include "proxy/net/watch.hpp"

#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <sys/socket.h>

#include "proxy/net/loop_core.hpp"

namespace penstock::net {

using AsioDescriptor = boost::asio::posix::basic_stream_descriptor<Executor>;

static bool is_listener(int socket) {
  int accepts = 0;
  socklen_t size = sizeof accepts;
  return ::getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &accepts, &size) == 0 && accepts != 0;
}

struct Watch::State {
  struct Direction {
    Signal ready;
    bool is_awaited = false;  // Asio's wait goes on when a task is cancelled, and serves the next.
    bool may_be_ready = true;
  };

  static Waiter wait(const std::shared_ptr<State>& state, Direction& direction, AsioDescriptor::wait_type event) {
    if (!std::exchange(direction.is_awaited, true)) {
      state->descriptor.async_wait(event, [state, &direction](const boost::system::error_code& /*error*/) {
        direction.is_awaited = false;
        direction.may_be_ready = true;
        direction.ready.notify();
        Loop::current().core().run_ready();
      });
    }
    return direction.ready.wait();
  }

  AsioDescriptor descriptor{Loop::current().core().io.get_executor()};
  Direction input;
  Direction output;
};

Watch::Watch(int descriptor) : state_(std::make_shared<State>()) {
  // A socket that the kernel will not watch can never be served, so its next operation is made to fail.
  boost::system::error_code error;
  state_->descriptor.assign(descriptor, error);  // NOLINT(bugprone-unused-return-value): same as error
  // Not a listener, which another process may share. Its waits end at once, so it is polled.
  if (error && !is_listener(descriptor)) ::shutdown(descriptor, SHUT_RDWR);
}

Watch::~Watch() { state_->descriptor.release(); }

Waiter Watch::readable() { return State::wait(state_, state_->input, AsioDescriptor::wait_read); }

Waiter Watch::writable() { return State::wait(state_, state_->output, AsioDescriptor::wait_write); }

bool Watch::may_have_input() const { return state_->input.may_be_ready; }

void Watch::note_no_input() { state_->input.may_be_ready = false; }

}  // namespace penstock::net
