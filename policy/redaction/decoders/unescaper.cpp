#include "policy/redaction/decoders/unescaper.hpp"

#include <algorithm>
#include <array>

#include "policy/redaction/decoders/encoded_runs.hpp"
#include "policy/redaction/decoders/html_entities.hpp"
#include "policy/redaction/lanes.hpp"
#include "policy/redaction/simd/kernels.hpp"

namespace penstock::redaction {
namespace {

constexpr ByteSet leads = ByteSet::of(starts_escape);

constexpr bool is_lead(int value) {
  return value >= 0 && value <= 0xFF && starts_escape(static_cast<std::uint8_t>(value));
}

// An escape stands for a byte, or for a code point with this flag.
constexpr int code_point = 1 << 24;
constexpr int invalid = -1;

template <class Next>
int read_hex(int digits, Next& next) {
  int value = 0;
  while (digits-- > 0) {
    const int c = next();
    if (c < 0 || c > 0xFF || hex_values[c] == not_a_digit) return invalid;
    value = value * 16 + hex_values[c];
  }
  return value;
}

template <class Next>
int read_code_point(Next& next) {
  const int high = read_hex(4, next);
  if (high < 0x80) return high;
  if (high < 0xD800 || high > 0xDBFF) return code_point | high;
  for (const char expected : {'\\', 'u'}) {
    if (next() != expected) return invalid;
  }
  const int low = read_hex(4, next);
  if (low < 0xDC00 || low > 0xDFFF) return invalid;
  return code_point | (0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00));
}

template <class Next>
int read_entity(Next& next) {
  std::array<char, max_entity_size> entity{};
  std::size_t size = 0;
  for (int c = next(); c != ';'; c = next()) {
    if (size == entity.size() || c < '#' || c > 'z' || c == '&') return invalid;
    entity[size++] = static_cast<char>(c);
  }
  const int value = value_of_entity({entity.data(), size}).value_or(invalid);
  return value < 0x80 ? value : code_point | value;
}

/// What the escape that starts with `lead` stands for.
template <class Next>
int read_escape(int lead, Next next) {
  if (lead == '%') return read_hex(2, next);
  if (lead == '&') return read_entity(next);
  const int c = next();
  if (c == 'u') return read_code_point(next);
  if (c == '\\') return c;
  return c < 0 || c > 0xFF || short_escapes[c] == 0 ? invalid : short_escapes[c];
}

struct Reader {
  const char* at;
  const char* end;

  int byte() { return at == end ? invalid : static_cast<std::uint8_t>(*at++); }

  /// The next byte with one layer undone. A bare quote ends a string, so it is no part of an inner escape.
  int outer() {
    const int lead = byte();
    if (lead == '"') return invalid;
    return is_lead(lead) ? read_escape(lead, [this] { return byte(); }) : lead;
  }

  int escape() {
    const int value = outer();
    if (!is_lead(value)) return value;
    Reader ahead = *this;
    const int inner = read_escape(value, [&ahead] { return ahead.outer(); });
    if (inner == invalid) return value;
    at = ahead.at;
    return inner;
  }
};

char* write(int value, char* out) {
  if (value < code_point) {
    *out++ = static_cast<char>(value);
    return out;
  }
  value -= code_point;
  int more = 1 + static_cast<int>(value >= 0x800) + static_cast<int>(value >= 0x10000);
  *out++ = static_cast<char>((0xFF80 >> more) | (value >> (6 * more)));
  while (more-- > 0) *out++ = static_cast<char>(0x80 | ((value >> (6 * more)) & 0x3F));
  return out;
}

struct Meaning {
  int value;
  std::size_t end;
};

/// Of the escape that may start at this offset.
Meaning read_any_escape(std::string_view text, std::size_t at, Unescaper::Percent percent) {
  if (text[at] == '%' && percent == Unescaper::Percent::keep) return {invalid, at};
  Reader reader{text.data() + at, text.data() + text.size()};
  const int value = reader.escape();
  return {value, static_cast<std::size_t>(reader.at - text.data())};
}

}  // namespace

std::string_view Unescaper::unescape(std::string_view text) {
  text_ = text;
  escapes_.clear();
  saw_escape_ = false;
  saw_percent_escape_ = false;
  std::size_t at = kernels->find(text, leads);
  if (at == text.size()) return text;
  if (plain_.size() < text.size() + stretch_size) plain_.resize(text.size() + stretch_size);

  char* out = std::copy_n(text.begin(), at, plain_.data());
  while (at < text.size()) {
    const auto [read, written] = kernels->undo_short_escapes(text.substr(at), out);
    at += read;
    out += written;
    while (at < text.size() && is_lead(static_cast<std::uint8_t>(text[at]))) {
      if (const Meaning meaning = read_any_escape(text, at, percent_); meaning.value == invalid) {
        *out++ = text[at++];
      } else {
        saw_percent_escape_ |= text[at] == '%';
        out = write(meaning.value, out);
        at = meaning.end;
      }
    }
  }
  const std::string_view plain(plain_.data(), out);
  saw_escape_ = plain.size() < text.size();  // Every escape is longer than what it means.
  return saw_escape_ ? plain : text;
}

std::optional<Unescaper::Escape> Unescaper::escape_after(const Escape& last, std::size_t limit) const {
  const std::string_view reach = text_.substr(0, limit);
  for (std::size_t at = last.written_end; (at = find_byte(reach, at, starts_escape)) < reach.size(); ++at) {
    const auto [value, end] = read_any_escape(text_, at, percent_);
    if (value == invalid) continue;
    std::array<char, 4> plain{};
    const auto size = static_cast<std::size_t>(write(value, plain.data()) - plain.data());
    const std::size_t plain_begin = last.plain_end + (at - last.written_end);
    return Escape{at, end, plain_begin, plain_begin + size};
  }
  return std::nullopt;
}

void Unescaper::list_escapes() {
  for (auto escape = escape_after({}, text_.size()); escape; escape = escape_after(*escape, text_.size())) {
    if (escapes_.empty() || escape->written_begin >= escapes_.back().written_begin + stride)
      escapes_.push_back(*escape);
  }
}

std::optional<Unescaper::Escape> Unescaper::last_starting_by(std::size_t offset, std::size_t Escape::* begin) {
  if (saw_escape() && escapes_.empty()) list_escapes();
  const auto after = std::ranges::upper_bound(escapes_, offset, {}, begin);
  if (after == escapes_.begin()) return std::nullopt;
  Escape last = *(after - 1);
  const std::size_t limit = last.written_begin + stride;
  for (auto next = escape_after(last, limit); next && (*next).*begin <= offset; next = escape_after(last, limit))
    last = *next;
  return last;
}

std::size_t Unescaper::to_plain(std::size_t offset) {
  const std::optional<Escape> escape = last_starting_by(offset, &Escape::written_begin);
  if (!escape) return offset;
  return offset < escape->written_end ? escape->plain_begin : escape->plain_end + (offset - escape->written_end);
}

std::size_t Unescaper::written_offset(std::size_t offset, std::size_t Escape::* if_inside) {
  const std::optional<Escape> escape = last_starting_by(offset, &Escape::plain_begin);
  if (!escape) return offset;
  if (offset == escape->plain_begin) return escape->written_begin;
  return offset < escape->plain_end ? (*escape).*if_inside : escape->written_end + (offset - escape->plain_end);
}

void Unescaper::to_written(Hit& hit) {
  hit.begin = written_offset(hit.begin, &Escape::written_begin);
  hit.end = written_offset(hit.end, &Escape::written_end);
  hit.proof_end = written_offset(hit.proof_end, &Escape::written_end);
}

void Unescaper::widen(Hit& hit) {
  const std::optional<Escape> first = last_starting_by(hit.begin, &Escape::written_begin);
  if (first && hit.begin < first->written_end) hit.begin = first->written_begin;
  const std::optional<Escape> last = last_starting_by(hit.end - 1, &Escape::written_begin);
  if (last) hit.end = std::max(hit.end, last->written_end);
  hit.proof_end = std::max(hit.proof_end, hit.end);
}

}  // namespace penstock::redaction
