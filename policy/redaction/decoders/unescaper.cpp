#include "policy/redaction/decoders/unescaper.hpp"

#include <algorithm>
#include <array>

#include "policy/base/text.hpp"
#include "policy/redaction/decoders/encoded_runs.hpp"
#include "policy/redaction/decoders/html_entities.hpp"
#include "policy/redaction/lanes.hpp"

namespace penstock::redaction {
namespace {

constexpr auto starts_escape = [](auto c) { return either(c == '\\', in_range(c, '%', '&')); };

constexpr bool is_lead(int value) {
  return value >= 0 && value <= 0xFF && starts_escape(static_cast<std::uint8_t>(value));
}

// An escape stands for a byte, or for a code point with this flag.
constexpr int code_point = 1 << 24;
constexpr int invalid = -1;

constexpr auto short_escapes = [] {
  std::array<std::uint8_t, 256> table{};
  constexpr std::string_view pairs = "\"\"\\\\//b\bf\fn\nr\rt\t";
  for (std::size_t i = 0; i < pairs.size(); i += 2) table[static_cast<std::uint8_t>(pairs[i])] = pairs[i + 1];
  return table;
}();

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

// Out of line, so that the loop over the common escapes keeps its state in registers.
[[gnu::noinline]] Meaning read_any_escape(std::string_view text, std::size_t at) {
  Reader reader{text.data() + at, text.data() + text.size()};
  const int value = reader.escape();
  return {value, static_cast<std::size_t>(reader.at - text.data())};
}

/// Visits the begin, the end and the value of each escape.
template <class Visit>
void for_each_escape(std::string_view text, Visit visit) {
  const char* const bytes = text.data();
  std::size_t end = 0;
  for (std::size_t stretch = 0; stretch < text.size(); stretch += stretch_size) {
    for (std::uint64_t leads = bits_of_stretch(text, stretch, starts_escape); leads != 0; leads &= leads - 1) {
      const std::size_t at = stretch + std::countr_zero(leads);
      if (at < end) continue;
      // Nearly every escape in JSON is a newline or a quote.
      const int meant =
          bytes[at] == '\\' && at + 1 < text.size() ? short_escapes[load<std::uint8_t>(bytes + at + 1)] : 0;
      if (meant != 0 && meant != '\\') [[likely]] {
        visit(at, end = at + 2, meant);
      } else if (bytes[at] == '&' && at + 1 < text.size() && bytes[at + 1] != '#' && !is_letter(bytes[at + 1])) {
        continue;  // As nearly every one in source code.
      } else if (const Meaning other = read_any_escape(text, at); other.value != invalid) {
        visit(at, end = other.end, other.value);
      }
    }
  }
}

}  // namespace

std::string_view Unescaper::unescape(std::string_view text) {
  text_ = text;
  clusters_.clear();
  escapes_.clear();
  saw_percent_escape_ = false;
  const std::size_t first = find_byte(text, 0, starts_escape);
  if (first == text.size()) return text;
  if (plain_.size() < text.size()) plain_.resize(text.size());

  const std::string_view rest = text.substr(first);
  char* out = std::copy_n(text.begin(), first, plain_.data());
  std::size_t copied = 0;
  std::size_t near_until = 0;  // An escape before this is of the same cluster, and a whole stretch follows `copied`.
  bool saw_percent = false;
  for_each_escape(rest, [&](std::size_t begin, std::size_t end, int value) __attribute__((always_inline)) {
    if (begin < near_until) [[likely]] {
      // A copy of fixed size has no branches. What it copies too much is overwritten.
      std::memcpy(out, rest.data() + copied, stretch_size);
    } else {
      std::memcpy(out, rest.data() + copied, begin - copied);
      if (!clusters_.empty()) clusters_.back().end = first + copied;
      clusters_.push_back({first + begin, 0});
    }
    saw_percent |= rest.data()[begin] == '%';
    out = write(value, out + (begin - copied));
    copied = end;
    near_until = end + stretch_size <= rest.size() ? end + stretch_size : 0;
  });
  if (clusters_.empty()) return text;
  clusters_.back().end = first + copied;
  saw_percent_escape_ = saw_percent;
  return {plain_.data(), std::copy(rest.begin() + copied, rest.end(), out)};
}

void Unescaper::list_escapes() {
  std::size_t saved = 0;
  for_each_escape(text_, [&](std::size_t begin, std::size_t end, int value) {
    std::array<char, 4> plain{};
    const auto size = static_cast<std::size_t>(write(value, plain.data()) - plain.data());
    escapes_.push_back({begin, end, begin - saved, begin - saved + size});
    saved += end - begin - size;
  });
}

const Unescaper::Escape* Unescaper::last_starting_by(std::size_t offset, std::size_t Escape::* begin) {
  if (saw_escape() && escapes_.empty()) list_escapes();
  const auto after = std::ranges::upper_bound(escapes_, offset, {}, begin);
  return after == escapes_.begin() ? nullptr : &*(after - 1);
}

std::size_t Unescaper::to_plain(std::size_t offset) {
  const Escape* escape = last_starting_by(offset, &Escape::written_begin);
  if (escape == nullptr) return offset;
  return offset < escape->written_end ? escape->plain_begin : escape->plain_end + (offset - escape->written_end);
}

std::size_t Unescaper::written_offset(std::size_t offset, std::size_t Escape::* if_inside) {
  const Escape* escape = last_starting_by(offset, &Escape::plain_begin);
  if (escape == nullptr) return offset;
  if (offset == escape->plain_begin) return escape->written_begin;
  return offset < escape->plain_end ? escape->*if_inside : escape->written_end + (offset - escape->plain_end);
}

void Unescaper::to_written(Hit& hit) {
  hit.begin = written_offset(hit.begin, &Escape::written_begin);
  hit.end = written_offset(hit.end, &Escape::written_end);
  hit.proof_end = written_offset(hit.proof_end, &Escape::written_end);
}

void Unescaper::widen(Hit& hit) {
  const Escape* first = last_starting_by(hit.begin, &Escape::written_begin);
  if (first != nullptr && hit.begin < first->written_end) hit.begin = first->written_begin;
  const Escape* last = last_starting_by(hit.end - 1, &Escape::written_begin);
  if (last != nullptr) hit.end = std::max(hit.end, last->written_end);
  hit.proof_end = std::max(hit.proof_end, hit.end);
}

}  // namespace penstock::redaction
