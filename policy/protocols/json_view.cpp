#include "policy/protocols/json_view.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/protocols/unreadable.hpp"

namespace penstock::protocols {
namespace {

using boost::system::error_code;
using Piece = boost::json::string_view;

/// A handler for Boost's parser that keeps nothing but the keys of the objects that are open.
class KeyChecker {
 public:
  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;

  explicit KeyChecker(bool checks) : checks_(checks) {}
  const std::string& complaint() const { return complaint_; }

  bool on_object_begin(error_code&) {
    open_.emplace_back();
    return true;
  }
  bool on_object_end(std::size_t, error_code&) {
    open_keys_ -= open_.back().size();
    open_.pop_back();
    return true;
  }
  bool on_key_part(Piece piece, std::size_t, error_code&) {
    key_.append(piece.data(), piece.size());
    return true;
  }
  bool on_key(Piece piece, std::size_t, error_code& error) {
    const std::string key = std::exchange(key_, {}).append(piece.data(), piece.size());
    if (!checks_) return true;
    if (++open_keys_ > max_open_keys) {
      complaint_ = fmt::format("a JSON object and those around it have over {} keys", max_open_keys);
    } else if (key.find('\0') != std::string::npos || !open_.back().insert(folded_key(key)).second) {
      complaint_ =
          fmt::format("the JSON key {} is repeated, differs from another only in case, or has a NUL", quote(key));
    } else {
      return true;
    }
    error = boost::json::error::syntax;
    return false;
  }

  static bool on_document_begin(error_code&) { return true; }
  static bool on_document_end(error_code&) { return true; }
  static bool on_array_begin(error_code&) { return true; }
  static bool on_array_end(std::size_t, error_code&) { return true; }
  static bool on_string_part(Piece, std::size_t, error_code&) { return true; }
  static bool on_string(Piece, std::size_t, error_code&) { return true; }
  static bool on_number_part(Piece, error_code&) { return true; }
  static bool on_int64(std::int64_t, Piece, error_code&) { return true; }
  static bool on_uint64(std::uint64_t, Piece, error_code&) { return true; }
  static bool on_double(double, Piece, error_code&) { return true; }
  static bool on_bool(bool, error_code&) { return true; }
  static bool on_null(error_code&) { return true; }
  static bool on_comment_part(Piece, error_code&) { return true; }
  static bool on_comment(Piece, error_code&) { return true; }

 private:
  bool checks_;
  std::vector<std::set<std::string>> open_;  // Ordered, as a client could choose keys whose hashes collide.
  std::size_t open_keys_ = 0;
  std::string key_;
  std::string complaint_;
};

/// The UTF-16 unit of the escape at the start of the text, or 0.
std::uint64_t unit_at(std::string_view text) {
  return text.size() >= 6 && text.starts_with("\\u") ? parse_unsigned(text.substr(2, 4), 16).value_or(0) : 0;
}

/// JavaScript writes half of a surrogate pair where it has cut a text, and Boost's parser refuses that. A NUL in its
/// place passes in a value, and is refused in a key. Empty if there is none.
std::string without_lone_surrogates(std::string_view text) {
  std::string copy;
  for (std::size_t at = text.find('\\'); at < text.size(); at = text.find('\\', at + 2)) {
    const std::uint64_t unit = unit_at(text.substr(at));
    if ((unit & 0xfc00U) == 0xd800 && (unit_at(text.substr(at + 6)) & 0xfc00U) == 0xdc00) {
      at += 6;
    } else if ((unit & 0xf800U) == 0xd800) {
      if (copy.empty()) copy = text;
      copy.replace(at + 2, 4, "0000");
    }
  }
  return copy;
}

Status validate(std::string_view text, bool check_keys) {
  boost::json::parse_options options;
  options.max_depth = max_nesting;
  boost::json::basic_parser<KeyChecker> parser(options, check_keys);
  error_code error;
  const std::size_t taken = parser.write_some(false, text.data(), text.size(), error);
  if (!parser.handler().complaint().empty()) return unreadable(parser.handler().complaint());
  if (error == boost::json::error::too_deep) {
    return unreadable(fmt::format("the JSON is nested more than {} deep", max_nesting));
  }
  if (const std::string repaired = error ? without_lone_surrogates(text) : ""; !repaired.empty()) {
    return validate(repaired, check_keys);
  }
  if (error || taken != text.size()) return unreadable(fmt::format("the body is not JSON (at byte {})", taken));
  return {};
}

constexpr std::string_view separators = ",: \t\r\n";

/// Of the value that starts the text, which is valid and inside an array or an object.
std::size_t size_of_value(std::string_view text) {
  if (text[0] != '"' && text[0] != '[' && text[0] != '{') return text.find_first_of(",]} \t\r\n");
  std::size_t depth = 0;
  for (std::size_t at = 0;; ++at) {
    const char c = text[at];
    if (c == '"') {
      for (++at; text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    }
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (depth == 0) return at + 1;
  }
}

}  // namespace

Result<JsonView> JsonView::parse(std::string_view text) {
  if (Status valid = validate(text, false); !valid) return valid.error();
  return JsonView(trim(text));
}

Result<JsonView> JsonView::parse_unambiguous(std::string_view text) {
  if (Status valid = validate(text, true); !valid) return valid.error();
  return JsonView(trim(text));
}

template <class Visit>
void JsonView::for_each_child(Visit visit) const {
  const std::size_t end = text_.size() - 1;
  for (std::size_t at = text_.find_first_not_of(separators, 1); at != end;) {
    const std::size_t size = size_of_value(text_.substr(at));
    visit(JsonView(text_.substr(at, size)));
    at = text_.find_first_not_of(separators, at + size);
  }
}

std::optional<std::string> JsonView::string() const {
  if (text_.front() != '"') return std::nullopt;
  if (text_.find('\\') == std::string_view::npos) return std::string(text_.substr(1, text_.size() - 2));
  error_code error;
  const boost::json::value decoded = boost::json::parse(text_, error);
  if (error) return std::nullopt;
  return std::string(std::string_view(decoded.get_string()));
}

std::vector<JsonView> JsonView::items() const {
  std::vector<JsonView> found;
  if (is_array()) for_each_child([&](JsonView item) { found.push_back(item); });
  return found;
}

Result<std::vector<JsonView>> JsonView::batch() const {
  if (!is_array()) return std::vector{*this};
  std::vector<JsonView> found;
  for_each_child([&](JsonView item) {
    if (found.size() <= max_batch) found.push_back(item);
  });
  if (!found.empty() && found.size() <= max_batch) return found;
  return unreadable(fmt::format("a batch must have from 1 to {} members", max_batch));
}

std::vector<JsonView::Member> JsonView::members() const {
  std::vector<Member> found;
  if (!is_object()) return found;
  bool is_key = true;
  for_each_child([&](JsonView child) {
    if (is_key) found.push_back({child.string().value_or(""), child});
    found.back().value = child;
    is_key = !is_key;
  });
  return found;
}

std::optional<JsonView> JsonView::find(std::string_view key) const {
  for (const Member& member : members()) {
    if (member.key == key) return member.value;
  }
  return std::nullopt;
}

std::string folded_key(std::string_view key) {
  // The Kelvin sign, the long s, and the dotted and dotless i.
  static constexpr std::pair<std::string_view, char> twins[] = {
      {"\u212a", 'k'}, {"\u017f", 's'}, {"\u0130", 'i'}, {"\u0131", 'i'}};
  if (std::ranges::all_of(key, is_ascii)) return lower_case(key);
  std::string folded;
  while (!key.empty()) {
    const auto* twin = std::ranges::find_if(twins, [&](const auto& each) { return key.starts_with(each.first); });
    const bool has_twin = twin != std::end(twins);
    folded += has_twin ? twin->second : to_lower(key.front());
    key.remove_prefix(has_twin ? twin->first.size() : 1);
  }
  return folded;
}

std::string loose_key(std::string_view key) {
  std::string loose = folded_key(key);
  std::erase_if(loose, [](char c) { return c == '_' || c == '-'; });
  return loose;
}

}  // namespace penstock::protocols
