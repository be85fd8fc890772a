#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "proxy/audit/write/record.hpp"

namespace penstock::audit {

/// Keeps one client's refusals from filling the log. Each client has an allowance of bytes, and past it like refusals
/// share a record that has a `count`. Safe on any thread.
class RefusalCounts {
 public:
  static constexpr std::size_t burst = std::size_t{256} << 10U;
  static constexpr std::size_t bytes_a_second = std::size_t{4} << 10U;

  /// Counts the record, whose line has this size, unless the client's allowance has room for it.
  bool absorb(std::string_view client, const Record& record, std::size_t size, Instant now);
  /// For a record that must be written in any case.
  void charge(std::string_view client, std::size_t size, Instant now);
  /// Whether the client has used up half of its allowance.
  bool is_counting(std::string_view client, Instant now);
  /// The members of a record for each count, which then starts again.
  std::vector<std::string> take(Instant now, WallTime time);

 private:
  struct Count {
    std::string id, client;  // Of the first.
    std::uint64_t records = 0, bytes_up = 0, bytes_down = 0;
  };
  struct Client {
    Instant paid_until;
    /// By the members that its records share: nearly all, those down to the host, and only the tool and the reason.
    std::array<std::map<std::string, Count>, 3> levels;
  };

  Client& client_named(std::string_view name);
  /// False if the allowance had no room.
  static bool take_from(Client& client, std::size_t size, Instant now);
  static Count& count_for(Client& client, Record record);

  std::mutex mutex_;
  std::map<std::string, Client, std::less<>> clients_;
};

}  // namespace penstock::audit
