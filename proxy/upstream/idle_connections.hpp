#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "proxy/upstream/connector.hpp"

namespace penstock::upstream {

/// One worker's HTTP/1.1 connections that wait for another request. One that the upstream closes, or sends anything
/// on, is closed at once; the rest after about a minute.
class IdleConnections {
 public:
  static constexpr std::size_t capacity = 512;
  static constexpr Duration max_idle = std::chrono::seconds(60);
  static constexpr Duration sweep_interval = std::chrono::seconds(5);

  IdleConnections() : sweeping_(sweep()) {}
  IdleConnections(const IdleConnections&) = delete;

  /// When it is full, the tool that has the most gives up its oldest.
  void put(const std::string& key, std::string_view tool, Connection connection);
  /// The most recently used connection whose address this target's rule may reach.
  std::optional<Connection> take(const std::string& key, const Target& target, const AddressCheck& check);

 private:
  struct Entry {
    Connection connection;
    std::string tool;
    Instant since;
    std::optional<net::Task<>> watching;
  };

  static net::Task<> close_on_input(Entry& entry);
  bool make_room_for(std::string_view tool);
  net::Task<> sweep();

  std::unordered_map<std::string, std::vector<std::unique_ptr<Entry>>> entries_;
  std::size_t count_ = 0;
  net::Signal no_longer_empty_;
  net::Task<> sweeping_;
};

}  // namespace penstock::upstream
