#include "policy/redaction/treatment.hpp"

#include "policy/redaction/lanes.hpp"

namespace penstock::redaction {
namespace {

constexpr std::size_t block_size = 2 * stretch_size;

constexpr auto is_rare = [](auto c) { return either(in_range(c, 0, '\a' - 1), in_range(c, '\r' + 1, ' ' - 1)); };

/// The same test, of the least byte in each lane, as it is and counted from the second range.
bool block_has_rare_byte(const char* bytes) {
  ByteLanes least = ~ByteLanes{};
  ByteLanes least_after_return = least;
#pragma GCC unroll 8
  for (std::size_t at = 0; at < block_size; at += lane_count) {
    const auto lanes = load<ByteLanes>(bytes + at);
    const ByteLanes after_return = lanes - ('\r' + 1);
    least = lanes < least ? lanes : least;
    least_after_return = after_return < least_after_return ? after_return : least_after_return;
  }
  return bits_of_lanes(either(least < '\a', least_after_return < ' ' - ('\r' + 1))) != 0;
}

}  // namespace

std::size_t find_binary_byte(std::string_view bytes) {
  for (std::size_t begin = 0; begin < bytes.size(); begin += block_size) {
    if (begin + block_size <= bytes.size() && !block_has_rare_byte(bytes.data() + begin)) continue;
    const std::string_view head = bytes.substr(0, begin + block_size);
    for (std::size_t at = find_byte(head, begin, is_rare); at < head.size(); at = find_byte(head, at + 1, is_rare)) {
      if (head[at] != '\x1B') return at;
    }
  }
  return std::string_view::npos;
}

}  // namespace penstock::redaction
