#include "policy/redaction/treatment.hpp"

#include "policy/redaction/lanes.hpp"
#include "policy/redaction/simd/kernels.hpp"

namespace penstock::redaction {
namespace {

constexpr ByteSet binary_bytes = ByteSet::of([](auto c) {
  return either(in_range(c, 0, '\a' - 1), in_range(c, '\r' + 1, '\x1A'), in_range(c, '\x1C', ' ' - 1));
});

}  // namespace

std::size_t find_binary_byte(std::string_view bytes) {
  const std::size_t at = kernels->find(bytes, binary_bytes);
  return at < bytes.size() ? at : std::string_view::npos;
}

}  // namespace penstock::redaction
