#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "policy/base/secret.hpp"

namespace penstock::protocols {

/// The values that one client has sent towards a model, by the stand-ins that went in their place. Safe on any thread.
class StandIns {
 public:
  /// A stand-in is this, and then hex digits in upper case.
  static constexpr std::string_view opening = "MASKED_";
  static constexpr std::size_t size = opening.size() + 12;
  /// Past this, the values that were sent longest ago are forgotten.
  static constexpr std::size_t max_bytes = std::size_t{1} << 20U;
  static constexpr std::size_t max_returned = 256;

  /// Without the key, a stand-in cannot be used to test guesses of its value.
  explicit StandIns(Secret key) : key_(std::move(key)) {}

  /// The same for the same value and key.
  std::string stand_in_for(std::string_view value);
  /// The text with each of this client's stand-ins turned back. Unset if it has none.
  std::optional<std::string> restored(std::string_view text);
  /// The latest values that `restored` has given out. The model may have put them where no detector would know them.
  std::vector<Secret> returned() const;
  std::size_t bytes() const;

  /// How many bytes at the end of the text could begin a stand-in.
  static std::size_t size_of_open_end(std::string_view text);

 private:
  struct Entry {
    Secret value;
    std::list<std::string_view>::iterator place;
  };

  const Secret key_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::list<std::string_view> order_;  // Their keys, the least recently sent first.
  std::deque<Secret> returned_;
  std::size_t bytes_ = 0;
};

/// Every client's stand-ins. Safe on any thread.
class StandInDirectory {
 public:
  /// Past this, the clients that called longest ago lose theirs. Most send their values again with their next call.
  static constexpr std::size_t max_bytes = std::size_t{16} << 20U;

  /// `make_key` is called once, when the first client comes.
  explicit StandInDirectory(std::function<Secret()> make_key) : make_key_(std::move(make_key)) {}

  std::shared_ptr<StandIns> of(const std::string& client);

 private:
  struct Client {
    std::string name;
    std::shared_ptr<StandIns> stand_ins;
    std::size_t bytes;  // When it last called.
  };

  const std::function<Secret()> make_key_;
  std::mutex mutex_;
  std::optional<Secret> key_;
  std::list<Client> clients_;  // The latest to call last.
  std::map<std::string_view, std::list<Client>::iterator> by_name_;
  std::size_t bytes_ = 0;
};

}  // namespace penstock::protocols
