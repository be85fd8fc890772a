#include "policy/protocols/model/repeats.hpp"

#include <algorithm>
#include <cstring>
#include <set>
#include <string>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/protocols/model/json_walk.hpp"
#include "policy/protocols/model/places.hpp"
#include "policy/redaction/decoders/unescaper.hpp"

namespace penstock::protocols {
namespace {

using Values = std::set<std::string_view>;

constexpr std::size_t least_size = 6;
constexpr std::string_view of_number = "0123456789+-.eE";

bool is_distinctive(std::string_view value) {
  const bool is_plain_word =
      value.size() < 20 && std::ranges::all_of(value, [](char c) { return is_letter(c) || c == '_' || !is_ascii(c); });
  return value.size() >= least_size && !is_plain_word &&
         value.find_first_not_of("+-.,:[]{} ") != std::string_view::npos;
}

/// A short value may be the start of a longer word, and a number part of a fraction, or of a name such as
/// `bash_20250124`.
bool stands_apart(std::string_view text, std::size_t begin, std::size_t end) {
  if (end - begin >= 12) return true;
  const auto byte = [&](std::size_t at) { return at < text.size() ? text[at] : ' '; };
  if (is_alphanumeric(byte(end))) return false;
  const char before = begin == 0 ? ' ' : text[begin - 1];
  const bool is_joined = is_alphanumeric(before) || before == '_' || before == '-' || before == '.' ||
                         (byte(end) == '.' && is_digit(byte(end + 1)));
  return !is_joined || !std::ranges::all_of(text.substr(begin, end - begin), is_digit);
}

template <class Found>
void find_all(std::string_view text, const Values& values, Found found) {
  for (const std::string_view value : values) {
    for (std::size_t end = 0; end + value.size() <= text.size();) {
      const void* at = ::memmem(text.data() + end, text.size() - end, value.data(), value.size());
      if (at == nullptr) break;
      const std::size_t begin = static_cast<const char*>(at) - text.data();
      end = begin + value.size();
      if (stands_apart(text, begin, end)) found(redaction::Hit{begin, end, end});
    }
  }
}

/// For the inside of a string: whether one of JSON's escapes goes on at this offset.
bool is_in_an_escape(std::string_view text, std::size_t at) {
  const std::size_t from = at - std::min(at, std::string_view(R"(\u000)").size());
  const std::size_t found = text.substr(from, at - from).rfind('\\');
  if (found == std::string_view::npos) return false;
  const std::size_t after = from + found + 1;
  const std::size_t backslashes = after - (text.substr(0, after).find_last_not_of('\\') + 1);
  return backslashes % 2 == 1 && (after == at || text[after] == 'u');
}

/// The inside of a string that holds JSON, as a tool call's `arguments` does.
class InnerJson {
 public:
  explicit InnerJson(std::string_view text) : text_(text) {}

  /// The whole number that these bytes are part of, or nothing if they are not in one. Ask from left to right.
  std::string_view number_around(std::size_t begin, std::size_t end) {
    while (at_ < begin) {
      const std::string_view unit = text_.substr(at_, text_[at_] != '\\' ? 1 : text_[at_ + 1] == 'u' ? 6 : 2);
      if (!is_escaped_ && is_among(unit, R"(\")", R"(\u0022)")) is_in_a_string_ = !is_in_a_string_;
      is_escaped_ = !is_escaped_ && unit == R"(\\)";
      at_ += unit.size();
      if (of_number.find(unit.front()) == std::string_view::npos) number_begin_ = at_;
    }
    if (is_in_a_string_ || begin < at_) return {};
    const std::size_t number_end = std::min(text_.find_first_not_of(of_number, begin), text_.size());
    if (number_end < end) return {};
    at_ = number_end;
    return text_.substr(number_begin_, number_end - number_begin_);
  }

 private:
  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t number_begin_ = 0;
  bool is_in_a_string_ = false;
  bool is_escaped_ = false;
};

class Finder final : public JsonVisitor {
 public:
  explicit Finder(const std::vector<Secret>& values) {
    unescaped_.reserve(values.size());
    for (const Secret& value : values) {
      if (is_distinctive(value.reveal())) as_written_.insert(value.reveal());
      const std::string_view plain = unescaped_.emplace_back(unescaper_.unescape(value.reveal())).reveal();
      // A percent escape may stand for part of a character, and a mask must not split one.
      if (is_distinctive(plain) && is_utf8(plain)) plain_.insert(plain);
    }
  }

  bool has_values() const { return !as_written_.empty() || !plain_.empty(); }

  void key(const JsonPlace& place, std::string_view text) override {
    if (is_clients_data(unwrapped(place.path))) search(text, false);
  }

  void scalar(const JsonPlace& place, std::string_view text) override {
    const std::string_view path = unwrapped(place.path);
    if (!text.starts_with('"')) {
      if (is_tool_traffic(path) && as_written_.contains(text)) repeats.push_back({text, "\""});
    } else if (!takes_a_keyword(path)) {
      search(text, place.key() == "arguments" && !is_clients_data(path));
    }
  }

  void object(const JsonPlace& /*place*/, std::string_view /*text*/) override {}

  std::vector<Repeat> repeats;

 private:
  void search(std::string_view string, bool holds_json) {
    const std::string_view text = string.substr(1, string.size() - 2);
    if (text.size() < least_size) return;
    const std::vector<bool> covered = covered_in(text);
    InnerJson inner(text);
    for (auto run = std::find(covered.begin(), covered.end(), true); run != covered.end();) {
      const auto after = std::find(run, covered.end(), false);
      const auto begin = static_cast<std::size_t>(run - covered.begin());
      const auto end = static_cast<std::size_t>(after - covered.begin());
      const std::string_view number = holds_json ? inner.number_around(begin, end) : std::string_view();
      repeats.push_back(number.empty() ? Repeat{text.substr(begin, end - begin)} : Repeat{number, R"(\")"});
      run = std::find(after, covered.end(), true);
    }
  }

  /// For each byte, whether it is part of a value; empty if none is. A list of places could outgrow the text many
  /// times.
  std::vector<bool> covered_in(std::string_view text) {
    std::vector<bool> covered;
    const auto cover = [&](const redaction::Hit& hit) {
      covered.resize(text.size());
      std::fill_n(covered.begin() + static_cast<std::ptrdiff_t>(hit.begin), hit.end - hit.begin, true);
    };
    find_all(unescaper_.unescape(text), plain_, [&](redaction::Hit hit) {
      unescaper_.to_written(hit);
      cover(hit);
    });
    // A stray backslash or percent sign may have swallowed the start of a value.
    if (unescaper_.saw_escape()) {
      find_all(text, as_written_, [&](const redaction::Hit& hit) {
        if (!is_in_an_escape(text, hit.begin)) cover(hit);
      });
    }
    return covered;
  }

  redaction::Unescaper unescaper_;
  std::vector<Secret> unescaped_;
  Values as_written_;
  Values plain_;
};

}  // namespace

std::vector<Repeat> repeats_in(std::string_view call, const std::vector<Secret>& values) {
  Finder finder(values);
  if (!finder.has_values() || !walk(call, finder)) return {};
  return std::move(finder.repeats);
}

}  // namespace penstock::protocols
