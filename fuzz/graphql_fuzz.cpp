#include <algorithm>

#include "fuzz/target.hpp"
#include "policy/base/encoding.hpp"
#include "policy/protocols/graphql/lexer.hpp"
#include "policy/protocols/graphql/request.hpp"

namespace {

using namespace penstock;
using namespace penstock::protocols;

void require_same(const Result<GraphqlEffects>& a, const Result<GraphqlEffects>& b, std::string_view otherwise) {
  require(a.has_value() == b.has_value(), otherwise);
  require(!a || (a->operations == b->operations && a->mutations == b->mutations), otherwise);
}

Result<GraphqlEffects> effects_of(std::string_view document) {
  return read_graphql_request(GraphqlCarrier::document_body, "", document);
}

/// Without comments, and with every string emptied.
std::string bare_tokens(std::string_view document) {
  std::string bare;
  for (GraphqlLexer lexer(document);;) {
    const Result<GraphqlToken> token = lexer.next();
    require(token.has_value(), "a document with a bad token was taken");
    if (token->kind == GraphqlToken::Kind::end) return bare;
    bare.append(token->kind == GraphqlToken::Kind::string ? "\"\"" : token->text) += ' ';
  }
}

void check_document(std::string_view document) {
  const Result<GraphqlEffects> effects = effects_of(document);
  require_same(effects, read_graphql_request(GraphqlCarrier::url, "query=" + percent_encode(document), ""),
               "a URL is read differently");
  if (!effects) return;
  std::string body = R"({"query":)";
  append_json_string(body, document);
  require_same(effects, read_graphql_request(GraphqlCarrier::json_body, "", body + '}'), "JSON is read differently");
  require_same(effects, effects_of(bare_tokens(document)), "strings or comments change the effects");

  const Result<GraphqlEffects> longer = effects_of(std::string(document) + "\nmutation{a:added}");
  require(!longer || longer->mutations.contains("added"), "a document hides the mutation that follows it");
  const bool mutates = std::ranges::any_of(effects->operations, [](const auto& each) { return each[0] == 'm'; });
  require(mutates != effects->mutations.empty(), "a mutation has no field, or a query has one");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  check_document(bytes);
  for (const auto& effects : {read_graphql_request(GraphqlCarrier::json_body, "", bytes),
                              read_graphql_request(GraphqlCarrier::url, bytes, "")}) {
    require(!effects || !effects->operations.empty(), "a request with no operation was taken");
  }
  return 0;
}
