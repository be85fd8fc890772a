#pragma once

#include <cstddef>
#include <string_view>

#include "policy/base/error.hpp"

namespace penstock::protocols {

struct GraphqlToken {
  enum class Kind { end, punctuator, name, number, string };

  Kind kind = Kind::end;
  std::string_view text;
};

/// Cuts a document into the tokens of the GraphQL specification. The text must be UTF-8, and outlive the tokens.
class GraphqlLexer {
 public:
  explicit GraphqlLexer(std::string_view text) : text_(text) {}

  Result<GraphqlToken> next();
  /// An error at the start of the latest token.
  Error mistake(std::string_view what) const;

 private:
  char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  bool skip(std::string_view word);
  bool skip_one_of(std::string_view characters);
  bool skip_digits();
  bool skip_ignored();
  bool skip_number();
  bool skip_string();
  bool skip_block_string();
  bool skip_escape();
  /// The value of the next `count` hexadecimal digits, or one that is no code point.
  unsigned take_hex(std::size_t count);

  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t start_ = 0;
};

}  // namespace penstock::protocols
