#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "proxy/admin/service/unix_socket.hpp"
#include "proxy/net/task_group.hpp"
#include "proxy/server/handover/channel.hpp"
#include "proxy/server/handover/inheritance.hpp"
#include "proxy/server/handover/process.hpp"
#include "proxy/server/handover/relay.hpp"
#include "proxy/server/server.hpp"

namespace penstock::server::handover {

/// Takes over from an old process, and hands over to a new one. They meet at a socket in the state directory:
///
///   new: hello    old: shares the log, and sends each `socket`, then `offered`
///   new: ready    old: pauses the admin API and DNS, and sends the State, then `current`
///   new: loaded   old: stops accepting, sends `yours`, and drains
///
/// The new process accepts nothing before `yours`, so until then either side can give up with no harm done. The old one
/// may answer `refused`. For the supervisor's thread. It must outlive the Server, so that the log is closed first.
class Upgrades {
 public:
  static constexpr int version = 1;
  static constexpr const char* own_socket_name = "handover";

  Upgrades(net::Loop& loop, const policy::Policy& policy);

  // take_over.cpp

  /// Before the Server starts. Succeeds, with no inheritance, if there is nobody to take over from.
  net::Task<Status> inherit();
  /// These two are for the Server's options. The first may be null.
  Inheritance* inheritance() { return inheritance_ ? &*inheritance_ : nullptr; }
  Relay& relay() { return relay_; }
  /// Completes any takeover, and then waits for the next process. `on_handed_over` is called when that one has taken
  /// over, and the Server has begun to drain.
  net::Task<Status> begin(Server& server, std::function<void()> on_handed_over);

  // hand_over.cpp

  /// Starts the installed program as the next process, or reports why not.
  void upgrade();
  /// Lets no process take over any more.
  void close();
  /// Whether this process may exit without cutting an older one off from a newer one, or losing a change.
  bool is_settled() const;

 private:
  // take_over.cpp
  net::Task<Status> take_over();
  net::Task<Status> catch_up_with_store();
  net::Task<> follow_predecessor();

  // hand_over.cpp
  void listen();
  Status check_may_hand_over() const;
  net::Task<> greet(Descriptor socket);
  net::Task<Status> hand_over(std::int64_t pid);
  net::Task<> follow_successor();
  net::Task<> watch_started();

  // upgrades.cpp
  Status find_socket(bool creates);
  static Error failure(std::string why) { return {Reason::bad_configuration, std::move(why)}; }
  /// The next message, unless it is a refusal or none comes in time.
  static net::Task<Result<Message>> next(Channel& channel, Duration patience);
  net::Task<> follow(Channel& channel);

  const std::string name_;  // Of the socket.
  Descriptor directory_;
  std::string path_;
  Result<std::unique_ptr<UnixListener>> listener_;
  Relay relay_;
  std::optional<Inheritance> inheritance_;
  Server* server_ = nullptr;
  std::function<void()> on_handed_over_;
  std::unique_ptr<Channel> predecessor_;
  std::unique_ptr<Channel> successor_;  // From its greeting on.
  bool has_handed_over_ = false;
  std::optional<Successor> started_;
  net::TaskGroup accepting_;
  net::TaskGroup greeting_;
  net::TaskGroup following_;
};

}  // namespace penstock::server::handover
