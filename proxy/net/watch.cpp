#include "proxy/net/watch.hpp"

#include <utility>

#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <sys/socket.h>

#include "proxy/net/loop_core.hpp"

namespace penstock::net {

using AsioDescriptor = boost::asio::posix::basic_stream_descriptor<boost::asio::io_context::executor_type>;

struct Watch::State : std::enable_shared_from_this<State> {
  struct Direction {
    Signal signal;
    bool armed = false;  // Stays set when a waiter is cancelled, so that the next one costs no system call.
  };

  explicit State(Loop::Core& loop) : core(loop), descriptor(loop.io) {}

  Waiter wait(Direction& direction, AsioDescriptor::wait_type type) {
    if (!std::exchange(direction.armed, true)) {
      descriptor.async_wait(type, [self = shared_from_this(), &direction](const boost::system::error_code&) {
        direction.armed = false;
        direction.signal.notify();
        self->core.run_ready();
      });
    }
    return direction.signal.wait();
  }

  Loop::Core& core;
  AsioDescriptor descriptor;
  Direction reading;
  Direction writing;
};

Watch::Watch(int descriptor) : state_(std::make_shared<State>(Loop::current().core())) {
  boost::system::error_code failure;
  // A socket that the kernel will not watch can never be served, so its next operation is made to fail.
  if (state_->descriptor.assign(descriptor, failure); failure) ::shutdown(descriptor, SHUT_RDWR);
}

Watch::~Watch() { state_->descriptor.release(); }

Waiter Watch::readable() { return state_->wait(state_->reading, AsioDescriptor::wait_read); }

Waiter Watch::writable() { return state_->wait(state_->writing, AsioDescriptor::wait_write); }

}  // namespace penstock::net
