#include "policy/protocols/model/json_walk.hpp"

#include <algorithm>
#include <bit>

#include <fmt/format.h>
#include <re2/re2.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/protocols/unreadable.hpp"
#include "policy/redaction/lanes.hpp"

namespace penstock::protocols {
namespace {

constexpr std::size_t max_key_size = 64;

/// Whether the text may follow a backslash.
bool is_escape(std::string_view text) {
  if (text.empty()) return false;
  if (text.front() == 'u') return text.size() > 4 && parse_unsigned(text.substr(1, 4), 16);
  return std::string_view(R"("\/bfnrt)").find(text.front()) != std::string_view::npos;
}

/// A bit for each byte of a stretch that follows a backslash which is not itself escaped. `carry` says so of the first
/// byte, and then of the next stretch's.
std::uint64_t escaped_bytes(std::uint64_t backslashes, bool& carry) {
  std::uint64_t escaped = carry ? 1 : 0;
  backslashes &= ~escaped;
  if ((backslashes & backslashes << 1U) == 0) [[likely]] {
    carry = backslashes >> 63U != 0;
    return escaped | backslashes << 1U;
  }
  for (carry = false; backslashes != 0;) {
    const std::uint64_t first = backslashes & -backslashes;
    carry = first >> 63U != 0;
    escaped |= first << 1U;
    backslashes &= ~(first | first << 1U);
  }
  return escaped;
}

/// Of the string that starts the text; 0 if it is not valid.
std::size_t size_of_string(std::string_view text) {
  using redaction::either;
  const std::string_view inside = text.substr(1);
  bool is_all_ascii = true, carry = false;
  for (std::size_t stretch = 0; stretch < inside.size(); stretch += redaction::stretch_size) {
    const auto bits = [&](auto test) { return redaction::bits_of_stretch(inside, stretch, test); };
    const std::uint64_t escaped = escaped_bytes(bits([](auto c) { return c == '\\'; }), carry);
    // Nearly every escape is of a newline or a quote, and those need no look.
    std::uint64_t to_look_at = (escaped & ~bits([](auto c) { return either(c == 'n', c == '"'); })) |
                               (~escaped & bits([](auto c) { return either(c == '"', c < ' ', c > 0x7f); }));
    for (; to_look_at != 0; to_look_at &= to_look_at - 1) {
      const int bit = std::countr_zero(to_look_at);
      const std::size_t at = stretch + bit;
      if ((escaped >> bit & 1U) != 0) {
        if (!is_escape(inside.substr(at))) return 0;
      } else if (static_cast<unsigned char>(inside[at]) > 0x7f) {
        is_all_ascii = false;
      } else {
        return inside[at] == '"' && (is_all_ascii || is_utf8(inside.substr(0, at))) ? at + 2 : 0;
      }
    }
  }
  return 0;
}

/// Of the number, boolean or null that starts the text; 0 if there is none.
std::size_t size_of_word(std::string_view text) {
  static const RE2 number(R"(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)");
  const std::string_view word = text.substr(0, text.find_first_of(",]} \t\r\n"));
  const bool is_valid = word == "true" || word == "false" || word == "null" ||
                        (word.size() == 1 && is_digit(word[0])) || RE2::FullMatch({word.data(), word.size()}, number);
  return is_valid ? word.size() : 0;
}

/// Each step gives false at the first fault.
class Walk {
 public:
  Walk(std::string_view text, JsonVisitor& visitor) : rest_(text), visitor_(visitor) {}

  bool document() {
    if (!value(0)) return false;
    skip_space();
    return rest_.empty();
  }
  std::size_t unread() const { return rest_.size(); }
  bool is_too_deep() const { return is_too_deep_; }

 private:
  bool value(std::size_t depth) {
    skip_space();
    if (rest_.starts_with('{') || rest_.starts_with('[')) {
      is_too_deep_ = depth == max_nesting;
      return !is_too_deep_ && (rest_.front() == '{' ? object(depth + 1) : array(depth + 1));
    }
    const std::string_view text = take(rest_.starts_with('"') ? size_of_string(rest_) : size_of_word(rest_));
    if (!text.empty()) visitor_.scalar({path_, objects_}, text);
    return !text.empty();
  }

  bool array(std::size_t depth) {
    take(1);
    if (takes(']')) return true;
    do {
      if (!value(depth)) return false;
    } while (takes(','));
    return takes(']');
  }

  bool object(std::size_t depth) {
    const char* const begin = objects_.emplace_back(take(1).data());
    if (!takes('}')) {
      do {
        if (!member(depth)) return false;
      } while (takes(','));
      if (!takes('}')) return false;
    }
    objects_.pop_back();
    visitor_.object({path_, objects_}, {begin, std::to_address(rest_.begin())});
    return true;
  }

  bool member(std::size_t depth) {
    skip_space();
    const std::string_view written = take(rest_.starts_with('"') ? size_of_string(rest_) : 0);
    if (written.empty() || !takes(':')) return false;
    const std::size_t path_size = path_.size();
    if (path_size != 0) path_ += '/';
    append_key(written);
    visitor_.key({path_, objects_}, written);
    const bool is_valid = value(depth);
    path_.resize(path_size);
    return is_valid;
  }

  void append_key(std::string_view written) {
    const std::size_t start = path_.size();
    const std::string_view plain = written.substr(1, written.size() - 2);
    if (std::ranges::all_of(plain, [](char c) { return c >= '_' && c <= 'z'; })) {
      std::ranges::remove_copy(plain, std::back_inserter(path_), '_');
    } else {
      std::ranges::replace_copy(loose_key(string_in(written)), std::back_inserter(path_), '/', '?');
    }
    path_.resize(std::clamp(path_.size(), start + 1, start + max_key_size), '?');
  }

  void skip_space() {
    while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\n' || rest_[0] == '\r' || rest_[0] == '\t')) take(1);
  }

  bool takes(char wanted) {
    skip_space();
    return !take(rest_.starts_with(wanted) ? 1 : 0).empty();
  }

  std::string_view take(std::size_t size) { return std::exchange(rest_, rest_.substr(size)).substr(0, size); }

  std::string_view rest_;
  JsonVisitor& visitor_;
  std::string path_;
  std::vector<const char*> objects_;
  bool is_too_deep_ = false;
};

}  // namespace

Status walk(std::string_view document, JsonVisitor& visitor) {
  Walk pass(document, visitor);
  if (pass.document()) return {};
  if (pass.is_too_deep()) return unreadable(fmt::format("the JSON is nested more than {} deep", max_nesting));
  return unreadable(fmt::format("the body is not JSON (at byte {})", document.size() - pass.unread()));
}

std::string string_in(std::string_view scalar) {
  if (!scalar.starts_with('"')) return {};
  if (scalar.find('\\') == std::string_view::npos) return std::string(scalar.substr(1, scalar.size() - 2));
  const Result<JsonView> value = JsonView::parse(scalar);
  return value ? value->string().value_or("") : "";
}

std::string edited(std::string_view text, std::vector<TextEdit> edits) {
  std::ranges::sort(edits, {}, [](const TextEdit& edit) { return std::pair(edit.old.data(), edit.old.size()); });
  std::size_t size = text.size();
  for (const TextEdit& edit : edits) size += edit.replacement.size();
  std::string out;
  out.reserve(size);
  const char* copied = text.data();
  for (const auto& [old, replacement] : edits) {
    if (old.data() < copied) continue;
    out.append(copied, std::to_address(old.begin())).append(replacement);
    copied = old.data() + old.size();
  }
  return out.append(copied, text.data() + text.size());
}

}  // namespace penstock::protocols
