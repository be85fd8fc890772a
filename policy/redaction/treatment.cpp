#include "policy/redaction/treatment.hpp"

#include "policy/redaction/lanes.hpp"

namespace penstock::redaction {

std::size_t find_binary_byte(std::string_view bytes) {
  const std::size_t at =
      find_byte(bytes, 0, [](auto c) { return either(c < '\a', in_range(c, 0x0E, 0x1A), in_range(c, 0x1C, 0x1F)); });
  return at == bytes.size() ? std::string_view::npos : at;
}

}  // namespace penstock::redaction
