#include "policy/redaction/decoders/wrapped_base64.hpp"

#include <algorithm>

#include "policy/base/text.hpp"
#include "policy/redaction/decoders/encoded_runs.hpp"
#include "policy/redaction/decoders/unescaper.hpp"
#include "policy/redaction/lanes.hpp"

namespace penstock::redaction {
namespace {

constexpr std::size_t max_line_size = 256;

std::string_view without_suffix(std::string_view text, std::string_view suffix) {
  return text.ends_with(suffix) ? text.substr(0, text.size() - suffix.size()) : text;
}

/// Not a rule of dashes, as logs have.
bool is_varied(std::string_view digits) {
  return find_byte(digits, 0, [](auto c) { return either(in_range(c, '0', '9'), in_range(c, 'A', 'Z')); }) <
         digits.size();
}

/// The digits that end this line, if they are enough for a line that is not its block's last.
std::string_view full_digits_of(std::string_view line) {
  line = last_bytes(without_suffix(line, "\r"), max_line_size);
  const std::string_view digits = last_bytes(line, size_after_last(line, ends_base64));
  return digits.size() >= WrappedBase64::min_width && digits.size() < max_line_size && is_varied(digits)
             ? digits
             : std::string_view();
}

/// The first digits of this line that are not its number.
std::string_view first_digits_of(std::string_view line) {
  for (std::size_t at = 0;;) {
    at = find_byte(line, at, is_base64);
    const std::string_view digits = line.substr(at, end_of_base64(line, at) - at);
    at += digits.size();
    const bool is_number = std::ranges::all_of(digits, is_digit) && line.substr(at, 1).find_first_of(" \t:|\xE2") == 0;
    if (!is_number) return digits;
  }
}

/// Where the block that is still open at the end of the text starts, or the text's size.
std::size_t start_of_open_block(std::string_view text) {
  for (std::string_view before = text;;) {
    const std::size_t after_break =
        size_after_last(last_bytes(before, max_line_size), [](auto c) { return either(c == '\n', c == '\r'); });
    if (after_break == std::min(before.size(), max_line_size)) return before.size();
    const std::string_view digits = full_digits_of(before.substr(0, before.size() - after_break - 1));
    if (digits.empty()) return before.size();
    before = text.substr(0, static_cast<std::size_t>(digits.data() - text.data()));
  }
}

/// Encoders write whole groups of four, so one more is a diff's mark.
std::string_view without_mark(std::string_view digits, std::size_t padding) {
  return (digits.size() + padding) % 4 == 1 && digits.find_first_of("+-") == 0 ? digits.substr(1) : digits;
}

}  // namespace

std::string_view WrappedBase64::join(std::string_view text, std::span<const Run> runs) {
  joined_.clear();
  lines_.clear();
  std::size_t judged = 0;
  for (const auto [begin, end] : runs) {
    if (end - begin < min_width) continue;
    const std::size_t line_break = end + (text.substr(end).starts_with('\r') ? 1 : 0);
    if (line_break > judged && text.substr(line_break).starts_with('\n')) judged = join_block(text, line_break);
  }
  return joined_;
}

/// For the block, if any, whose first line ends here. Returns the offset of the last line break that it has judged.
std::size_t WrappedBase64::join_block(std::string_view text, std::size_t line_break) {
  std::string_view digits = full_digits_of(text.substr(0, line_break));
  if (digits.empty()) return line_break;
  for (;;) {
    append(text, without_mark(digits, 0));
    const std::string_view next = text.substr(line_break + 1, max_line_size);
    const std::string_view line = next.substr(0, next.find('\n'));
    digits = line.size() < next.size() ? full_digits_of(line) : std::string_view();
    if (digits.empty()) {
      digits = first_digits_of(line);
      const std::string_view after =
          line.substr(static_cast<std::size_t>(digits.data() - line.data()) + digits.size(), 2);
      append(text, without_mark(digits, static_cast<std::size_t>(std::ranges::count(after, '='))));
      joined_ += '\n';
      return line_break;
    }
    line_break += line.size() + 1;
  }
}

void WrappedBase64::append(std::string_view text, std::string_view digits) {
  if (digits.empty()) return;
  lines_.push_back({static_cast<std::size_t>(digits.data() - text.data()), joined_.size(), digits.size()});
  joined_ += digits;
}

std::optional<std::size_t> WrappedBase64::to_joined(std::size_t offset) const {
  const auto line =
      std::ranges::partition_point(lines_, [&](const Line& each) { return each.written_begin + each.size <= offset; });
  if (line == lines_.end() || offset < line->written_begin) return std::nullopt;
  return line->joined_begin + (offset - line->written_begin);
}

void WrappedBase64::to_written(Hits& hits, std::size_t first) const {
  const auto line_at = [&](std::size_t offset) {
    return std::ranges::upper_bound(lines_, offset, {}, &Line::joined_begin) - 1;
  };
  const std::size_t count = hits.size();
  for (std::size_t index = first; index < count; ++index) {
    const Hit hit = hits[index];
    const auto last = line_at(hit.end - 1);
    for (auto line = line_at(hit.begin); line <= last; ++line) {
      Hit part = hit;
      part.begin = line->written_begin + (std::max(hit.begin, line->joined_begin) - line->joined_begin);
      part.end = line->written_begin + std::min(hit.end - line->joined_begin, line->size);
      part.proof_end = last->written_begin + (hit.end - last->joined_begin);
      if (part.begin < part.end) hits.push_back(part);
    }
  }
  hits.erase(hits.begin() + static_cast<std::ptrdiff_t>(first), hits.begin() + static_cast<std::ptrdiff_t>(count));
}

std::size_t size_of_open_block(std::string_view text) {
  thread_local Unescaper unescaper;
  // Most texts end in no block, which two lines are enough to show.
  std::string_view plain = unescaper.unescape(last_bytes(text, 4 * max_line_size));
  if (start_of_open_block(plain) == plain.size()) return 0;
  plain = unescaper.unescape(text);
  Hit block{start_of_open_block(plain), plain.size(), plain.size()};
  unescaper.to_written(block);
  return text.size() - block.begin + size_after_last(text.substr(0, block.begin), ends_word);
}

}  // namespace penstock::redaction
