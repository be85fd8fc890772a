#include "policy/redaction/decoders/encoded_runs.hpp"

#include "policy/redaction/lanes.hpp"

namespace penstock::redaction {
namespace {

constexpr std::size_t min_run_size = 24;  // Shorter than any key in base64.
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
      while (at > start && encoding.is_ascii_group(&text[at - group])) at -= group;
      if (at > start) {
        start = at;
        continue;
      }
      at = start + min_size;
      while (at + group <= end && encoding.is_ascii_group(&text[at])) at += group;
      // The last group of base64 may be short.
      found.push_back({start, group > 2 && at + group > end ? end : at, encoding.bits_per_digit});
      start = at + group;
    }
  }
}

constexpr auto may_be_base64 = [](auto c) { return either(in_range(c, '+', '9'), is_above(c, '@')); };

/// Of the first run of min_run_size, given the stretch's digits and how many come just before it. Or npos.
[[gnu::always_inline]] inline std::size_t start_of_run(std::size_t at, std::size_t carried, std::uint64_t digits) {
  if (carried + std::countr_one(digits) >= min_run_size) return at - carried;
#pragma GCC unroll 5
  for (const unsigned shift : {1U, 2U, 4U, 8U, 8U}) digits &= digits >> shift;
  static_assert(min_run_size == 1 + 1 + 2 + 4 + 8 + 8);
  return digits == 0 ? std::string_view::npos : at + std::countr_zero(digits);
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
  const auto value = [&](std::size_t at) -> unsigned {
    return at < end ? values[static_cast<std::uint8_t>(text[at])] : 0;
  };
  char* next = out.data();
  if (bits_per_digit == hex.bits_per_digit) {
    for (std::size_t at = begin; at < end; at += 2) *next++ = static_cast<char>(value(at) << 4U | value(at + 1));
  } else {
    for (std::size_t at = begin; at < end; at += 4, next += 3) {
      const unsigned group = value(at) << 18U | value(at + 1) << 12U | value(at + 2) << 6U | value(at + 3);
      next[0] = static_cast<char>(group >> 16U);
      next[1] = static_cast<char>(group >> 8U);
      next[2] = static_cast<char>(group);
    }
  }
  out.resize(size);
}

void EncodedText::to_written(Hit& hit) const {
  hit.begin = begin + hit.begin * 8 / bits_per_digit;
  hit.end = begin + (hit.end * 8 + bits_per_digit - 1) / bits_per_digit;
  hit.proof_end = hit.end;
  hit.is_encoded = true;
}

void find_encoded_texts(std::string_view text, std::vector<EncodedText>& found) {
  found.clear();
  if (text.size() < min_run_size) return;
  std::size_t carried = 0;  // At least the size of the run that ends at `at`.
  for (std::size_t at = 0; at < text.size();) {
    // A looser test is quicker, and rules out most stretches.
    std::uint64_t digits = bits_of_stretch(text, at, may_be_base64);
    std::size_t begin = start_of_run(at, carried, digits);
    if (begin != std::string_view::npos) {
      digits = bits_of_stretch(text, at, is_base64);
      carried = std::min(carried, size_after_last(last_bytes(text.substr(0, at), stretch_size), ends_base64));
      begin = start_of_run(at, carried, digits);
    }
    if (begin == std::string_view::npos) {
      carried = std::countl_one(digits);
      at += stretch_size;
      continue;
    }
    const std::size_t end = end_of_base64(text, begin + min_run_size);
    at = end;
    carried = 0;
    find_in_run<base64>(text, begin, end, found);
    find_in_run<hex>(text, begin, end, found);
  }
}

}  // namespace penstock::redaction
