// The kernels for any processor: SSE2 on x86-64, and NEON on ARM.
#include <algorithm>
#include <bit>
#include <cstring>

#include "policy/redaction/lanes.hpp"
#include "policy/redaction/simd/erosion.hpp"
#include "policy/redaction/simd/kernels.hpp"

namespace penstock::redaction {
namespace {

std::size_t find(std::string_view text, const ByteSet& set) { return set.find_in_lanes(text); }

void mark_runs(std::string_view text, const ByteSet& set, std::size_t size, std::span<std::uint64_t> bits) {
  ByteMarks marks;
  // A looser test is quicker, and rules out most stretches.
  const auto may_belong = [below = static_cast<char>(set.lowest - 1)](auto c) { return is_above(c, below); };
  for (std::size_t word = 0; word <= bits.size(); ++word) {
    marks[word] = bits_of_stretch(text, word * stretch_size, may_belong);
  }
  erode<WordLanes>(marks, size, bits);
  for (auto begin = bits.begin(); begin != bits.end(); ++begin) {
    if (*begin == 0) continue;
    const std::span doubtful(begin, std::find(begin, bits.end(), 0));
    set.mark_in_lanes(text.substr((begin - bits.begin()) * stretch_size), std::span(marks).first(doubtful.size() + 1));
    erode<WordLanes>(marks, size, doubtful);
    begin += std::ssize(doubtful) - 1;
  }
}

Kernels::Progress undo_short_escapes(std::string_view text, char* out) {
  const char* const bytes = text.data();
  std::size_t read = 0;
  std::size_t written = 0;
  const auto copy_until = [&](std::size_t end) {
    // A copy of fixed size has no branches. What it copies too much is overwritten.
    if (end - read <= stretch_size && read + stretch_size <= text.size()) [[likely]] {
      std::memcpy(out + written, bytes + read, stretch_size);
    } else {
      std::memcpy(out + written, bytes + read, end - read);
    }
    written += end - read;
    read = end;
  };
  for (std::size_t stretch = 0; stretch < text.size(); stretch += stretch_size) {
    for (std::uint64_t leads = bits_of_stretch(text, stretch, starts_escape); leads != 0; leads &= leads - 1) {
      const std::size_t at = stretch + std::countr_zero(leads);
      const std::uint8_t next = at + 1 < text.size() ? bytes[at + 1] : 0;
      if (bytes[at] != '\\' && (bytes[at] == '%' ? is_hex_digit(next) : starts_entity_name(next)) == 0) continue;
      copy_until(at);
      if (bytes[at] != '\\' || short_escapes[next] == 0) return {read, written};
      out[written++] = static_cast<char>(short_escapes[next]);
      read += 2;
    }
  }
  if (read < text.size()) copy_until(text.size());
  return {read, written};
}

}  // namespace

constinit const Kernels baseline_kernels = {"baseline", find, mark_runs, undo_short_escapes, nullptr, nullptr};

}  // namespace penstock::redaction
