#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proxy/redis/client.hpp"

namespace penstock::redis {

/// The processes that share a store, the requests that wait for a person in each, and an inbox for each. A process is
/// named by its instance id. What it says of itself, of a request and in a message is only text here.
///
/// It has a connection of its own, so that a long message never delays a limit's check. Safe on any thread.
class Roster {
 public:
  /// A process that has not beaten for this long is gone.
  static constexpr Duration lease = std::chrono::seconds(5);
  /// A message that is not collected within this time never is.
  static constexpr Duration life_of_a_message = std::chrono::seconds(3);
  static constexpr std::size_t inbox_capacity = 256;

  struct Beat {
    std::string description;
    bool starts_afresh = false;  // The store first forgets what waits here.
    /// By id. An empty text says that the request no longer waits.
    std::vector<std::pair<std::string, std::string>> changes;
  };
  struct News {
    std::size_t waiting = 0;  // How many of this process's requests the store has.
    std::vector<std::string> messages;
  };

  /// It reports nothing, since the main connection says when the store is down.
  Roster(const policy::Store& settings, std::optional<Secret> password)
      : client_(settings, std::move(password), [](const std::string& /*news*/) {}) {}
  /// Takes this process off the roster.
  ~Roster();

  /// Before anything else.
  Status start(std::string instance, const Clock& clock, const Client::Connect& connect);

  /// Renews this process's lease, and empties its inbox.
  net::Task<Result<News>> beat(Beat beat);
  /// The descriptions of the other processes.
  net::Task<Result<Answer>> others();
  /// The requests that wait in them.
  net::Task<Result<Answer>> waiting_elsewhere();
  /// The other process in which this request waits. Empty if there is none.
  net::Task<Result<std::string>> holder_of(std::string_view id);
  /// False if there is no such process. It fails with `overloaded` if that one's inbox is full.
  net::Task<Result<bool>> post(std::string_view instance, std::string message);

 private:
  Call call_of(const Script& script, std::vector<std::string> arguments = {}) const;

  std::string instance_;
  Client client_;
};

}  // namespace penstock::redis
