#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::redis {

/// Starts every key. The number changes with any change to the layout that an older replica would misread.
inline constexpr std::string_view key_prefix = "penstock:1:";

/// A Lua script, which the server runs atomically. It finds the server's time, in microseconds, in `now`, and spells a
/// number with `whole`.
class Script {
 public:
  explicit Script(std::string_view body);

  const std::string& text() const { return text_; }
  const std::string& sha1() const { return sha1_; }

 private:
  std::string text_;
  std::string sha1_;
};

struct Call {
  const Script* script;
  std::vector<std::string> keys;
  std::vector<std::string> arguments;
};

/// What a script returned: a flat list, with numbers as text.
using Answer = std::vector<std::string>;

/// 0 if it is missing or no number.
std::uint64_t number_at(const Answer& answer, std::size_t index);

}  // namespace penstock::redis
