#include "policy/protocols/graphql/lexer.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/protocols/unreadable.hpp"

namespace penstock::protocols {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr unsigned no_code_point = 0x110000;

bool starts_name(char c) { return is_letter(c) || c == '_'; }
bool is_scalar_value(unsigned point) { return point < 0xd800 || (point > 0xdfff && point < no_code_point); }

/// Some servers end a comment at a control character or a Unicode line break, and others read on past a lone CR.
bool comment_ends_in_one_place(std::string_view comment, std::string_view after) {
  if (after.starts_with('\r') && !after.starts_with("\r\n")) return false;
  return std::ranges::none_of(comment, [](unsigned char c) { return c < ' ' && c != '\t'; }) &&
         comment.find("\xc2\x85") == npos && comment.find("\u2028") == npos && comment.find("\u2029") == npos;
}

/// Some servers close a block string with the last three of a run of quotes, or let a backslash escape a backslash.
/// The text runs from after the opening quotes to one byte past the closing ones.
bool block_ends_in_one_place(std::string_view text) {
  return text.find(R"("""")") == npos && text.find(R"(\\""")") == npos;
}

}  // namespace

Error GraphqlLexer::mistake(std::string_view what) const {
  return unreadable(fmt::format("the GraphQL document has {} at byte {}", what, start_));
}

bool GraphqlLexer::skip(std::string_view word) {
  if (!text_.substr(at_).starts_with(word)) return false;
  at_ += word.size();
  return true;
}

bool GraphqlLexer::skip_one_of(std::string_view characters) {
  if (characters.find(peek()) == npos) return false;
  ++at_;
  return true;
}

bool GraphqlLexer::skip_digits() {
  const std::size_t first = at_;
  while (is_digit(peek())) ++at_;
  return at_ != first;
}

bool GraphqlLexer::skip_ignored() {
  for (;;) {
    start_ = at_;
    if (skip_one_of(" \t\r\n,") || skip("\xef\xbb\xbf")) continue;
    if (peek() != '#') return true;
    at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
    if (!comment_ends_in_one_place(text_.substr(start_, at_ - start_), text_.substr(at_))) return false;
  }
}

bool GraphqlLexer::skip_number() {
  skip("-");
  if (!skip("0") && !skip_digits()) return false;
  if (skip(".") && !skip_digits()) return false;
  if (skip_one_of("eE")) {
    skip_one_of("+-");
    if (!skip_digits()) return false;
  }
  return !is_digit(peek()) && !starts_name(peek()) && peek() != '.';
}

unsigned GraphqlLexer::take_hex(std::size_t count) {
  const std::string_view digits = text_.substr(at_, count);
  const auto value = parse_unsigned(digits, 16);
  if (digits.size() != count || count > 8 || !value) return no_code_point;
  at_ += count;
  return static_cast<unsigned>(*value);
}

bool GraphqlLexer::skip_escape() {
  if (skip("u{")) return is_scalar_value(take_hex(text_.substr(at_, 9).find('}'))) && skip("}");
  if (!skip("u")) return skip_one_of("\"\\/bfnrt");
  const unsigned first = take_hex(4);
  if (is_scalar_value(first)) return true;
  if (first > 0xdbff || !skip("\\u")) return false;
  const unsigned second = take_hex(4);
  return second >= 0xdc00 && second <= 0xdfff;
}

bool GraphqlLexer::skip_string() {
  while (at_ < text_.size()) {
    const char c = text_[at_++];
    if (c == '"') return true;
    if (c == '\r' || c == '\n' || (c == '\\' && !skip_escape())) return false;
  }
  return false;
}

bool GraphqlLexer::skip_block_string() {
  while (at_ < text_.size()) {
    if (skip(R"(""")")) return true;
    if (!skip(R"(\""")")) ++at_;
  }
  return false;
}

Result<GraphqlToken> GraphqlLexer::next() {
  using Kind = GraphqlToken::Kind;
  const auto token = [&](Kind kind) { return GraphqlToken{kind, text_.substr(start_, at_ - start_)}; };
  if (!skip_ignored()) return mistake("a control character, a lone CR or a Unicode line break in a comment");
  if (at_ == text_.size()) return token(Kind::end);
  if (skip_one_of("!$&():=@[]{|}") || skip("...")) return token(Kind::punctuator);
  if (starts_name(peek())) {
    while (starts_name(peek()) || is_digit(peek())) ++at_;
    return token(Kind::name);
  }
  if (peek() == '-' || is_digit(peek())) {
    if (!skip_number()) return mistake("a malformed number");
    return token(Kind::number);
  }
  if (!skip("\"")) return mistake("an unexpected character");
  const bool is_block = skip("\"\"");
  const std::size_t content = at_;
  if (!(is_block ? skip_block_string() : skip_string())) return mistake("a malformed string");
  if (is_block && !block_ends_in_one_place(text_.substr(content, at_ - content + 1))) {
    return mistake("a block string that servers end in different places (send its text as a variable)");
  }
  return token(Kind::string);
}

}  // namespace penstock::protocols
