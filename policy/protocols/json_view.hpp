#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"

namespace penstock::protocols {

inline constexpr std::size_t max_nesting = 128;
inline constexpr std::size_t max_batch = 1024;
/// In an object and those around it, which bounds the work of comparing them.
inline constexpr std::size_t max_open_keys = 16384;

/// A value inside valid JSON text, which it borrows. No tree is built, so the text can be edited in place of being
/// written afresh, and numbers keep their spelling.
class JsonView {
 public:
  struct Member;

  /// Fails unless the text is one JSON value in UTF-8, nested at most `max_nesting` deep.
  static Result<JsonView> parse(std::string_view text);
  /// Also fails on keys that parsers resolve differently: repeated, the same but for case, or holding a NUL.
  static Result<JsonView> parse_unambiguous(std::string_view text);

  std::string_view text() const { return text_; }
  bool is_object() const { return text_.front() == '{'; }
  bool is_array() const { return text_.front() == '['; }
  bool is_string() const { return text_.front() == '"'; }
  bool is_null() const { return text_.front() == 'n'; }

  /// Decoded. Empty for any other type, and for a string with half of a surrogate pair, which parsers read differently.
  std::optional<std::string> string() const;
  /// Each of these finds nothing in a value of another type.
  std::vector<JsonView> items() const;
  std::vector<Member> members() const;
  std::optional<JsonView> find(std::string_view key) const;

  /// The items of an array, which must be from 1 to `max_batch`, or any other value alone.
  Result<std::vector<JsonView>> batch() const;

 private:
  explicit JsonView(std::string_view text) : text_(text) {}
  /// Calls `visit` with each item of an array, or with the keys and values of an object in turn.
  template <class Visit>
  void for_each_child(Visit visit) const;

  std::string_view text_;
};

struct JsonView::Member {
  std::string key;
  JsonView value;
};

/// In lower case, with the four letters outside ASCII that Go or Java take for ASCII ones replaced by those.
std::string folded_key(std::string_view key);
/// Folded, and without the underscores and hyphens that protobuf's JSON and some decoders overlook.
std::string loose_key(std::string_view key);

}  // namespace penstock::protocols
