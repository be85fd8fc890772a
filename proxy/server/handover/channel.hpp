#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>

#include <boost/json/object.hpp>

#include "proxy/net/signal.hpp"
#include "proxy/net/task.hpp"
#include "proxy/net/watch.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::server::handover {

/// Its `type` says what it is. A reader ignores the members that it does not know.
using Message = boost::json::object;

/// A Unix connection between an old process and a new one. It carries lines of JSON, and descriptors. For one thread.
class Channel {
 public:
  /// With more than this waiting in either direction, the connection ends.
  static constexpr std::size_t max_backlog = std::size_t{256} << 20U;

  explicit Channel(Descriptor socket);

  /// Never waits. A failure shows as the end of `receive`.
  void send(const Message& message, int descriptor = -1);
  /// Empty once the other side has gone, or has sent what is not a message.
  net::Task<std::optional<Message>> receive();
  /// The oldest that has come and has not been taken. Each comes no later than its message.
  Descriptor take_descriptor();

  /// Whether the kernel has all that was sent, or never will.
  bool is_flushed() const { return output_.empty(); }
  int descriptor() const { return socket_.get(); }

 private:
  struct Outgoing {
    std::string line;
    Descriptor attached;
  };

  void write_some();
  net::Task<> keep_writing();
  void fail();

  Descriptor socket_;
  net::Watch watch_;
  std::string input_;
  std::size_t taken_ = 0;  // Of the input.
  std::deque<Descriptor> received_;
  std::deque<Outgoing> output_;
  std::size_t sent_ = 0;  // Of the first line.
  std::size_t backlog_ = 0;
  net::Signal stalled_;
  net::Task<> writing_;
};

}  // namespace penstock::server::handover
