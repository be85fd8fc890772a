#include "policy/redaction/treatment.hpp"

#include "policy/redaction/lanes.hpp"

namespace penstock::redaction {

std::size_t find_binary_byte(std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += stretch_size) {
    // A looser test is quicker, and nearly all text passes it.
    const auto is_rare = [](auto c) { return (c < ' ') & (in_range(c, '\a', '\r') == 0); };
    for (std::uint64_t bits = bits_of_stretch(bytes, at, is_rare); bits != 0; bits &= bits - 1) {
      const std::size_t offset = at + std::countr_zero(bits);
      if (bytes[offset] != '\x1B') return offset;
    }
  }
  return std::string_view::npos;
}

}  // namespace penstock::redaction
