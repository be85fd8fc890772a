#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::sandbox {

struct Message {
  enum class Kind {
    // From the sandbox's first process.
    failed,     // `text` says why.
    listener,   // `descriptor` is the next listening socket.
    listening,  // That was the last.
    notice,     // `text` is for the user.
    isolated,
    calls,    // From the command, before it starts: `descriptor` is what `report_calls` gave.
    changed,  // `value` is the command's wait status.
    // To it.
    variable,  // `text` is NAME=VALUE.
    start,     // `value` is 1 if the sandbox has a process group of its own.
    signal,    // `value` is its number.
    // Both ways, on a channel of its own.
    socket,  // `value` is an address family, and the answer's `descriptor` a TCP socket of the sandbox's.
  };

  Kind kind;
  int value = 0;
  std::string text;
  Descriptor descriptor;
};

/// One end of the line between penstock and the sandbox's first process. The command holds neither end. Blocks.
class Channel {
 public:
  static Result<std::pair<Channel, Channel>> make_pair();

  /// False if the other end has gone.
  bool send(const Message& message) const;
  /// Empty if the other end has gone.
  std::optional<Message> receive() const;
  int descriptor() const { return socket_.get(); }
  void close() { socket_ = {}; }

 private:
  explicit Channel(int socket) : socket_(socket) {}

  Descriptor socket_;
};

}  // namespace penstock::sandbox
