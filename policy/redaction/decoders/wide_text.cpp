#include "policy/redaction/decoders/wide_text.hpp"

#include "policy/redaction/lanes.hpp"
#include "policy/redaction/literal_set.hpp"

namespace penstock::redaction {
namespace {

constexpr std::size_t probe_size = sizeof(std::uint64_t);
constexpr std::size_t probe_stride = 16;
static_assert(probe_stride + probe_size <= 2 * LiteralSet::min_size);

constexpr std::uint64_t even_bytes = 0x00FF00FF00FF00FF;

/// The wide text that has a character at this offset, and more after it.
WideText wide_text_at(std::string_view text, std::size_t at, std::size_t unit) {
  const auto goes_on_after = [&](std::size_t from) {
    if (from + unit >= text.size() || text[from] == 0 || text[from + unit] == 0) return false;
    return text[from + 1] == 0 && (unit == 2 || load<std::uint16_t>(&text[from + 2]) == 0);
  };
  std::size_t begin = at;
  while (begin >= unit && goes_on_after(begin - unit)) begin -= unit;
  while (goes_on_after(at)) at += unit;
  return {begin, (at - begin) / unit + 1, unit};
}

}  // namespace

void WideText::narrow(std::string_view text, std::string& out) const {
  out.resize(size);
  for (std::size_t i = 0; i < size; ++i) out[i] = text[begin + i * unit];
}

void WideText::to_written(Hits& hits, std::size_t first) const {
  const std::size_t count = hits.size();
  for (std::size_t index = first; index < count; ++index) {
    const Hit hit = hits[index];
    const std::size_t end = begin + (hit.end - 1) * unit + 1;
    for (std::size_t at = begin + hit.begin * unit; at < end; at += unit) hits.push_back({at, at + 1, end});
  }
  hits.erase(hits.begin() + static_cast<std::ptrdiff_t>(first), hits.begin() + static_cast<std::ptrdiff_t>(count));
}

void find_wide_texts(std::string_view text, std::vector<WideText>& found) {
  found.clear();
  const std::size_t first_zero = text.find('\0');
  if (first_zero == std::string_view::npos) return;
  for (std::size_t at = first_zero; at + probe_size <= text.size(); at += probe_stride) {
    const auto probe = load<std::uint64_t>(text.data() + at);
    if (((probe & even_bytes) == 0) == ((probe & ~even_bytes) == 0)) continue;
    const std::size_t first = at + std::countr_zero(probe) / 8;
    if (first >= at + 4) continue;
    const WideText wide = wide_text_at(text, first, text[first + 2] != 0 ? 2 : 4);
    if (wide.size < LiteralSet::min_size) continue;
    found.push_back(wide);
    at = wide.begin + (wide.size - 1) * wide.unit - 1;
  }
}

std::size_t size_of_last_wide_word(std::string_view text) {
  const auto ends_in_word = [&](std::size_t end) {
    return end > 0 && !ends_word(static_cast<std::uint8_t>(text[end - 1]));
  };
  std::size_t begin = text.size();
  for (;;) {
    std::size_t end = begin;
    while (end > 0 && begin - end < 3 && text[end - 1] == 0) --end;
    // Two characters side by side are narrow text, such as a message that a zero ends.
    if (!ends_in_word(end) || ends_in_word(end - 1)) return text.size() - begin;
    begin = end - 1;
  }
}

}  // namespace penstock::redaction
