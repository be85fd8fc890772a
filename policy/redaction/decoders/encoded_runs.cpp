#include "policy/redaction/decoders/encoded_runs.hpp"

#include <algorithm>

#include "policy/redaction/lanes.hpp"
#include "policy/redaction/simd/runs.hpp"

namespace penstock::redaction {
namespace {

// Asking more of a long run lets the search take long steps through an image.
constexpr std::size_t min_text_in_long_run = 256;

/// Tells ASCII from other bytes without decoding. Bit N of a digit's faults is set if, as digit N of a group, it would
/// not be part of ASCII.
struct Encoding {
  unsigned bits_per_digit;
  std::size_t group_size;
  std::size_t min_size;
  DigitValues faults;

  bool is_ascii_group(const char* digits) const {
    unsigned fault = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < group_size; ++i) fault |= faults[static_cast<std::uint8_t>(digits[i])] & (1U << i);
    return fault == 0;
  }
};

template <class Faults>
constexpr DigitValues faults_of(DigitValues values, Faults faults) {
  for (std::uint8_t& value : values) value = value == not_a_digit ? not_a_digit : faults(value);
  return values;
}

constexpr Encoding base64{6, 4, min_run_size, faults_of(base64_values, [](unsigned value) {
                            return ((value >> 5U) & 1U) | ((value >> 2U) & 2U) | ((value << 1U) & 4U);
                          })};
constexpr Encoding hex{4, 2, 32, faults_of(hex_values, [](unsigned value) { return value >> 3U; })};

/// The text may start anywhere in the run, as in a path, so each alignment is tried.
template <const Encoding& encoding>
void find_in_run(std::string_view text, std::size_t begin, std::size_t end, std::vector<EncodedText>& found) {
  constexpr std::size_t group = encoding.group_size;
  const std::size_t min_size = end - begin >= long_run_size ? min_text_in_long_run : encoding.min_size;
  for (std::size_t alignment = 0; alignment < group; ++alignment) {
    for (std::size_t start = begin + alignment; start + min_size <= end;) {
      // From the far end, so that one bad group rules out every start before it.
      std::size_t at = start + min_size;
      while (at > start && encoding.is_ascii_group(text.data() + at - group)) at -= group;
      if (at > start) {
        start = at;
        continue;
      }
      at = start + min_size;
      while (at + group <= end && encoding.is_ascii_group(text.data() + at)) at += group;
      // The last group of base64 may be short.
      found.push_back({start, group > 2 && at + group > end ? end : at, encoding.bits_per_digit});
      start = at + group;
    }
  }
}

}  // namespace

std::size_t end_of_base64(std::string_view text, std::size_t at) { return find_byte(text, at, ends_base64); }

bool is_in_long_run(std::string_view text, std::size_t begin, std::size_t end) {
  const std::size_t before = size_after_last(last_bytes(text.substr(0, begin), long_run_size), ends_base64);
  return before + end_of_base64(text.substr(end, long_run_size), 0) >= long_run_size;
}

void EncodedText::decode(std::string_view text, std::string& out) const {
  const DigitValues& values = bits_per_digit == hex.bits_per_digit ? hex_values : base64_values;
  const std::size_t size = (end - begin) * bits_per_digit / 8;
  out.resize(size + 3);  // Room for a whole last group.
  const auto value = [&](const char* digit) -> unsigned { return values[static_cast<std::uint8_t>(*digit)]; };
  const char* at = text.data() + begin;
  const char* const stop = text.data() + end;
  char* next = out.data();
  const auto put_group = [&](const char* digits) __attribute__((always_inline)) {
    const unsigned group =
        value(digits) << 18U | value(digits + 1) << 12U | value(digits + 2) << 6U | value(digits + 3);
    *next++ = static_cast<char>(group >> 16U);
    *next++ = static_cast<char>(group >> 8U);
    *next++ = static_cast<char>(group);
  };
  if (bits_per_digit == hex.bits_per_digit) {
    for (; stop - at >= 2; at += 2) *next++ = static_cast<char>(value(at) << 4U | value(at + 1));
  } else {
    for (; stop - at >= 4; at += 4) put_group(at);
    std::array<char, 4> last = {'A', 'A', 'A', 'A'};
    std::copy(at, stop, last.begin());
    put_group(last.data());
  }
  out.resize(size);
}

void EncodedText::to_written(Hit& hit) const {
  hit.begin = begin + hit.begin * 8 / bits_per_digit;
  hit.end = begin + (hit.end * 8 + bits_per_digit - 1) / bits_per_digit;
  hit.proof_end = hit.end;
  hit.is_encoded = true;
}

void find_runs(std::string_view text, std::size_t min_size, std::vector<Run>& found) {
  found.clear();
  for_each_run(text, base64_digits, min_size,
               [&](std::size_t begin, std::size_t end) { found.push_back({begin, end}); });
}

void find_encoded_texts(std::string_view text, std::span<const Run> runs, std::vector<EncodedText>& found) {
  found.clear();
  for (const auto [begin, end] : runs) {
    find_in_run<base64>(text, begin, end, found);
    find_in_run<hex>(text, begin, end, found);
  }
}

}  // namespace penstock::redaction
