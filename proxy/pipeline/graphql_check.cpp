#include "proxy/pipeline/graphql_check.hpp"

#include <fmt/core.h>

#include "policy/operations/graphql_request.hpp"
#include "policy/operations/unreadable.hpp"
#include "policy/types/encoding.hpp"
#include "proxy/pipeline/body_type.hpp"

namespace penstock::pipeline {
namespace {

using operations::GraphqlCarrier;
using operations::unreadable;

constexpr std::string_view response_type = "application/graphql-response+json";
/// At this, a client of automatic persisted queries sends the text, then and from then on.
constexpr std::string_view ask_for_text =
    R"("errors":[{"message":"PersistedQueryNotSupported","extensions":{"code":"PERSISTED_QUERY_NOT_SUPPORTED"}}])";

Result<GraphqlCarrier> carrier_of(const http::RequestHead& request) {
  const std::string& method = request.method;
  if (method == "GET" || method == "HEAD" || method == "OPTIONS") return GraphqlCarrier::url;
  if (method != "POST") return unreadable(fmt::format("GraphQL has no {} request", method));
  const Result<std::string> type = sure_media_type_of(request);
  if (!type) return type.error();
  if (*type == "application/json") return GraphqlCarrier::json_body;
  if (*type == "application/graphql") return GraphqlCarrier::document_body;
  return unreadable("Content-Type is neither application/json nor application/graphql");
}

class GraphqlCheck final : public OperationCheck {
 public:
  explicit GraphqlCheck(const policy::Rule& first_rule) : first_rule_(first_rule) {}

  net::Task<Status> read(http::RequestHead& request, HeldBody& body) override {
    const Status status = co_await read_effects(request, body);
    if (status || status.error().reason != Reason::operation_not_allowed) co_return status;
    has_only_a_hash_ = operations::has_only_a_hash(status.error());
    wants_graphql_response_ = request.fields.find("Accept").value_or("").find(response_type) != std::string_view::npos;
    co_return unreadable(fmt::format("rule {} lets only GraphQL that it can read pass here: {}", first_rule_.id,
                                     status.error().message));
  }

  Status judge(BindingRules rules) const override {
    for (const policy::Rule* rule : rules) {
      if (const Status permitted = operations::check(*rule->graphql, effects_); !permitted) {
        return Error{Reason::operation_not_allowed,
                     fmt::format("rule {} refuses this request: {}", rule->id, permitted.error().message)};
      }
    }
    return {};
  }

  void summarise(operations::Summary& summary) const override {
    const auto add = [&](std::string_view name, const std::set<std::string>& texts) {
      if (!texts.empty()) summary.add_list(name, std::vector(texts.begin(), texts.end()));
    };
    summary.add("kind", "graphql");
    add("operations", effects_.operations);
    add("mutations", effects_.mutations);
  }

  void recast(const Error& error, Refusal& refusal) const override {
    if (!has_only_a_hash_) return;
    std::string usual = fmt::format(R"("error":{{"type":"{}","message":)", code_of(error.reason));
    append_json_string(usual, "penstock: " + error.message);
    usual += '}';
    // A strict client takes nothing with a key of ours at the top for a GraphQL response.
    if (wants_graphql_response_) usual = fmt::format(R"("extensions":{{{}}})", usual);
    refusal.body = fmt::format("{{{},{}}}", usual, ask_for_text);
    refusal.head.fields.set("Content-Type", wants_graphql_response_ ? response_type : "application/json");
  }

 private:
  net::Task<Status> read_effects(const http::RequestHead& request, HeldBody& body) {
    const Result<GraphqlCarrier> carrier = carrier_of(request);
    if (!carrier) co_return carrier.error();
    if (request.has_body) {
      if (Status held = co_await body.hold_all(); !held) co_return held;
    }
    const bool is_in_url = *carrier == GraphqlCarrier::url;
    if (is_in_url && !body.content().empty()) co_return unreadable("only a POST may have a body");
    std::string_view query_string = request.target;
    take_until(query_string, '?');
    if (request.method == "OPTIONS" && query_string.empty()) co_return Status();

    Result<operations::GraphqlEffects> effects =
        operations::read_graphql_request(*carrier, query_string, body.content());
    if (!effects) co_return effects.error();
    effects_ = std::move(*effects);
    // Or a rule that allows only GET would not be read-only.
    if (is_in_url && !effects_.mutations.empty()) co_return unreadable("a mutation must be sent by POST");
    co_return allowance_.cover(body.tool(), effects_.footprint());
  }

  const policy::Rule& first_rule_;
  operations::GraphqlEffects effects_;
  Allowance allowance_;
  bool has_only_a_hash_ = false;
  bool wants_graphql_response_ = false;
};

}  // namespace

std::unique_ptr<OperationCheck> make_graphql_check(BindingRules rules, const http::RequestHead& /*request*/,
                                                   Duration /*idle_timeout*/) {
  return std::make_unique<GraphqlCheck>(*rules.front());
}

}  // namespace penstock::pipeline
