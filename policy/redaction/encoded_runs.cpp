#include "policy/redaction/encoded_runs.hpp"

#include "policy/redaction/lanes.hpp"

namespace penstock::redaction {
namespace {

constexpr std::size_t min_run_size = 24;  // Shorter than any key in base64.

constexpr auto is_base64 = [](auto c) {
  return either(in_range(static_cast<decltype(c)>(c | 0x20), 'a', 'z'), in_range(c, '/', '9'), c == '+', c == '-',
                c == '_');
};
constexpr auto ends_base64 = [](auto c) { return is_base64(c) == 0; };

/// Tells ASCII from other bytes without decoding. Bit N of a digit's faults is set if, as digit N of a group, it would
/// not be part of ASCII.
struct Encoding {
  unsigned bits_per_digit;
  std::size_t group_size;
  std::size_t min_size;
  DigitValues faults;

  bool is_ascii_group(const char* digits) const {
    unsigned fault = 0;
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
  for (std::size_t alignment = 0; alignment < group; ++alignment) {
    for (std::size_t start = begin + alignment; start + encoding.min_size <= end;) {
      // From the far end, so that one bad group rules out every start before it.
      std::size_t at = start + encoding.min_size;
      while (at > start && encoding.is_ascii_group(&text[at - group])) at -= group;
      if (at > start) {
        start = at;
        continue;
      }
      at = start + encoding.min_size;
      while (at + group <= end && encoding.is_ascii_group(&text[at])) at += group;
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
  out.resize((end - begin) * bits_per_digit / 8);
  char* next = out.data();
  const unsigned step = bits_per_digit;
  unsigned bits = 0;
  unsigned count = 0;
  for (const char digit : text.substr(begin, end - begin)) {
    bits = (bits << step) | values[static_cast<std::uint8_t>(digit)];
    count += step;
    if (count < 8) continue;
    count -= 8;
    *next++ = static_cast<char>(bits >> count);
  }
}

void EncodedText::to_written(Hit& hit) const {
  hit.begin = begin + hit.begin * 8 / bits_per_digit;
  hit.end = begin + (hit.end * 8 + bits_per_digit - 1) / bits_per_digit;
  hit.proof_end = hit.end;
  hit.block_goes_on = false;
}

void find_encoded_texts(std::string_view text, std::vector<EncodedText>& found) {
  found.clear();
  // A run of min_run_size covers 16 bytes from some multiple of 8.
  constexpr std::size_t step = 8;
  if (text.size() < min_run_size) return;
  for (std::size_t at = 0; at + sizeof(ByteLanes) <= text.size(); at += step) {
    const auto passed = std::bit_cast<WordLanes>(is_base64(load<ByteLanes>(text.data() + at)));
    if (~(passed[0] & passed[1]) != 0) continue;
    const std::size_t begin = at - size_after_last(text.substr(0, at), ends_base64);
    const std::size_t end = end_of_base64(text, at + sizeof(ByteLanes));
    at = end + 1 - step;
    if (end - begin < min_run_size || end - begin >= long_run_size) continue;
    find_in_run<base64>(text, begin, end, found);
    find_in_run<hex>(text, begin, end, found);
  }
}

}  // namespace penstock::redaction
