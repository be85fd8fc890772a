#include "policy/redaction/detectors/key_lines.hpp"

#include <algorithm>

#include "policy/base/text.hpp"
#include "policy/redaction/decoders/encoded_runs.hpp"
#include "policy/redaction/detectors/validators.hpp"

namespace penstock::redaction {
namespace {

constexpr std::size_t max_gap_size = 768;  // Room for armour headers, each with a log's prefix.
constexpr std::size_t min_telling_size = 40;
constexpr std::size_t max_usual_width = 100;
constexpr std::size_t min_full_line = 16;

// A gap's shape counts its words and line breaks. Those stay the same while line numbers and times change.
constexpr std::uint32_t one_word = 1;
constexpr std::uint32_t one_break = 1024;
constexpr std::uint32_t no_line_yet = UINT32_MAX;
constexpr std::uint32_t no_gap_yet = UINT32_MAX - 1;
static_assert(max_gap_size < one_break);

constexpr bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
constexpr bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
constexpr auto is_key_digit = [](auto c) { return is_base64(c) & (c != '-') & (c != '_'); };

/// The base64 that starts at this offset, with its padding.
std::string_view word_at(std::string_view text, std::size_t at) {
  const std::string_view rest = text.substr(at);
  std::size_t size = find_byte(rest, 0, [](auto c) { return is_key_digit(c) == 0; });
  for (int padding = 0; padding < 2 && rest.substr(size).starts_with('='); ++padding) ++size;
  return rest.substr(0, size);
}

/// Not a path, a name or an id in hex.
bool looks_random(std::string_view word) {
  if (word.size() < min_telling_size) return false;
  const auto upper = std::ranges::count_if(word, is_upper);
  return upper > 2 && (upper + std::ranges::count_if(word, is_digit)) * 4 >= std::ssize(word) &&
         std::ranges::any_of(word, is_lower);
}

/// A signature or an image may follow a mere mention of a key. So a wide line must come at once, or start as DER or
/// OpenSSH's format does.
bool may_be_line(std::string_view word, std::uint32_t gap) {
  return word.size() <= max_usual_width || gap % one_break == 0 || word.starts_with("MI") || word.starts_with("b3Bl");
}

/// A key that was cut short may be followed by prose. Padding makes a real last line even.
bool may_be_last_line(std::string_view word) {
  if (word.find_first_not_of("+/") == std::string_view::npos) return false;
  return word.size() % 2 == 0 || !std::all_of(word.begin() + 1, word.end(), is_lower);
}

std::size_t find_lines_after(std::string_view text, std::size_t at, std::uint32_t line_gap, const Detector& detector,
                             Hits& hits) {
  std::uint32_t gap = 0;
  std::size_t gap_begin = at;
  while (at < std::min(text.size(), gap_begin + max_gap_size)) {
    if (!is_key_digit(text[at])) {
      const char c = text[at++];
      if (c == '\n') gap += one_break;
      // An escape that is nested too deeply to have been undone.
      if (c == '\\' && text.substr(at, 1).find_first_of("nrt") == 0) ++at;
      continue;
    }
    std::string_view word = word_at(text, at);
    if ((word == "END" || word == "BEGIN") && text.substr(0, at).ends_with("--")) break;
    at += word.size();
    if (word.starts_with('+') && word.size() % 2 == 1) word.remove_prefix(1);  // A diff's mark.

    const bool is_in_place = gap == line_gap;
    if (is_in_place ? word.size() >= min_full_line : looks_random(word)) {
      if (!is_in_place && !may_be_line(word, gap)) break;
      if (line_gap == no_line_yet && !is_plausible_key(word, word.substr(0, min_telling_size))) break;
      line_gap = at - word.size() == gap_begin ? no_gap_yet : gap;
      gap = 0;
      gap_begin = at;
      hits.push_back({.begin = at - word.size(),
                      .end = at,
                      .proof_end = at,
                      .detector = &detector,
                      .goes_on = true,
                      .line_gap = line_gap});
      continue;
    }
    if (is_in_place && may_be_last_line(word)) hits.push_back({at - word.size(), at, at, &detector});
    gap += one_word;
  }
  return gap_begin;
}

}  // namespace

std::size_t find_key_lines(std::string_view text, std::size_t at, const Detector& detector, Hits& hits) {
  return find_lines_after(text, at, no_line_yet, detector, hits);
}

void find_more_key_lines(std::string_view text, const OpenSecret& key, Hits& hits) {
  const std::size_t end = key.offset + word_at(text, key.offset).size();
  if (end > key.offset) {
    hits.push_back({.begin = key.offset,
                    .end = end,
                    .proof_end = end,
                    .detector = key.detector,
                    .goes_on = true,
                    .line_gap = key.line_gap});
  }
  find_lines_after(text, end, key.line_gap, *key.detector, hits);
}

}  // namespace penstock::redaction
