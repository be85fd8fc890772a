#include "policy/protocols/graphql/parser.hpp"

#include <optional>
#include <utility>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/protocols/graphql/lexer.hpp"
#include "policy/protocols/json_view.hpp"
#include "policy/protocols/unreadable.hpp"

namespace penstock::protocols {
namespace {

using Kind = GraphqlToken::Kind;

/// Recursive descent. After the first error every token is the end, so that each loop and call unwinds.
class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) { advance(); }

  Result<std::vector<GraphqlDefinition>> document() {
    do definition();
    while (token_.kind != Kind::end);
    if (error_) return std::move(*error_);
    return std::move(definitions_);
  }

 private:
  enum class Variables { allowed, forbidden };

  void fail(std::string_view what) {
    if (!error_) error_ = lexer_.mistake(what);
    token_ = {};
  }
  void fail_here() { fail(token_.kind == Kind::end ? "an unexpected end" : "an unexpected token"); }

  void advance() {
    if (error_) return;
    const Result<GraphqlToken> next = lexer_.next();
    if (!next) error_ = next.error();
    token_ = next ? *next : GraphqlToken();
    // All recursion passes a bracket, so this bounds the stack.
    if (at("}") || at("]")) --depth_;
    if ((at("{") || at("[")) && std::cmp_greater(++depth_, max_nesting)) {
      fail(fmt::format("nesting more than {} deep", max_nesting));
    }
  }

  bool at(std::string_view text) const { return token_.text == text; }
  bool take(std::string_view text) {
    if (!at(text)) return false;
    advance();
    return true;
  }
  void expect(std::string_view text) {
    if (!take(text)) fail_here();
  }
  /// Whether a list goes on. Takes its closing bracket if not.
  bool goes_on(std::string_view closing) { return !take(closing) && !error_; }

  std::string_view name() {
    if (token_.kind != Kind::name) fail_here();
    const std::string_view text = token_.text;
    advance();
    return text;
  }

  template <class Part>
  void keep(std::vector<Part>& parts, Part part) {
    if (++kept_ > max_graphql_parts) fail(fmt::format("over {} definitions, fields and spreads", max_graphql_parts));
    parts.push_back(std::move(part));
  }

  bool take_description() {
    if (token_.kind != Kind::string) return false;
    advance();
    return true;
  }

  void definition() {
    keep(definitions_, {.keyword = "query"});
    if (!at("{")) definition_head(definitions_.back());
    selection_set(true);
  }

  void definition_head(GraphqlDefinition& defined) {
    take_description();
    defined.keyword = token_.text;
    if (take("fragment")) {
      if (at("on")) fail_here();
      defined.name = name();
      expect("on");
      name();
    } else if (take("query") || take("mutation") || take("subscription")) {
      if (token_.kind == Kind::name) defined.name = name();
      if (take("(")) {
        do variable_definition();
        while (goes_on(")"));
      }
    } else {
      fail("something other than an operation or a fragment");
    }
    directives(Variables::allowed);
  }

  void variable_definition() {
    take_description();
    expect("$");
    name();
    expect(":");
    type();
    if (take("=")) value(Variables::forbidden);
    directives(Variables::forbidden);
  }

  void type() {
    if (take("[")) {
      type();
      expect("]");
    } else {
      name();
    }
    take("!");
  }

  void selection_set(bool top_level) {
    expect("{");
    if (error_) return;
    do {
      if (take("...")) {
        fragment(top_level);
      } else {
        field(top_level);
      }
    } while (goes_on("}"));
  }

  void field(bool top_level) {
    std::string_view field_name = name();
    if (take(":")) field_name = name();
    if (top_level) keep(definitions_.back().top_fields, field_name);
    arguments(Variables::allowed);
    directives(Variables::allowed);
    if (at("{")) selection_set(false);
  }

  void fragment(bool top_level) {
    const bool is_spread = token_.kind == Kind::name && !at("on");
    if (is_spread) {
      const std::string_view spread = name();
      keep(definitions_.back().spreads, spread);
      if (top_level) definitions_.back().top_spreads.push_back(spread);
    } else if (take("on")) {
      name();
    }
    directives(Variables::allowed);
    if (!is_spread) selection_set(top_level);
  }

  void directives(Variables variables) {
    while (take("@")) {
      name();
      arguments(variables);
    }
  }

  void arguments(Variables variables) {
    if (!take("(")) return;
    do named_value(variables);
    while (goes_on(")"));
  }

  void named_value(Variables variables) {
    name();
    expect(":");
    value(variables);
  }

  void value(Variables variables) {
    if (take("[")) {
      while (goes_on("]")) value(variables);
    } else if (take("{")) {
      while (goes_on("}")) named_value(variables);
    } else if (variables == Variables::allowed && take("$")) {
      name();
    } else if (token_.kind == Kind::punctuator || token_.kind == Kind::end) {
      fail_here();
    } else {
      advance();
    }
  }

  GraphqlLexer lexer_;
  GraphqlToken token_;
  std::optional<Error> error_;
  std::vector<GraphqlDefinition> definitions_;
  int depth_ = 0;
  std::size_t kept_ = 0;
};

}  // namespace

Result<std::vector<GraphqlDefinition>> parse_graphql(std::string_view text) {
  if (!is_utf8(text)) return unreadable("the GraphQL document is not UTF-8");
  return Parser(text).document();
}

}  // namespace penstock::protocols
