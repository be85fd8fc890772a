#include <fmt/format.h>

#include "policy/protocols/graphql/request.hpp"
#include "policy/protocols/unreadable.hpp"
#include "proxy/net/fairness/job_pool.hpp"
#include "proxy/pipeline/body/media_type.hpp"
#include "proxy/protocols/registry.hpp"

namespace penstock::pipeline {
namespace {

using protocols::GraphqlCarrier;
using protocols::unreadable;

constexpr std::string_view response_type = "application/graphql-response+json";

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

/// For GraphQL over HTTP. Every rule must permit every operation of every document.
class GraphqlCheck final : public ProtocolCheck {
 public:
  explicit GraphqlCheck(const policy::Rule& first_rule) : first_rule_(first_rule) {}

  net::Task<Status> read(http::RequestHead& request, HeldBody& body) override {
    const Status status = co_await read_effects(request, body);
    if (status || status.error().reason != Reason::operation_not_allowed) co_return status;
    has_only_a_hash_ = protocols::has_only_a_hash(status.error());
    wants_graphql_response_ = request.fields.find("Accept").value_or("").find(response_type) != std::string_view::npos;
    co_return unreadable(fmt::format("rule {} lets only GraphQL that it can read pass here: {}", first_rule_.id,
                                     status.error().message));
  }

  Status judge(BindingRules rules) const override {
    for (const policy::Rule* rule : rules) {
      if (const Status permitted = protocols::check(*rule->as<policy::GraphqlRule>(), effects_); !permitted) {
        return Error{Reason::operation_not_allowed,
                     fmt::format("rule {} refuses this request: {}", rule->id, permitted.error().message)};
      }
    }
    return {};
  }

  void summarise(protocols::Summary& summary) const override {
    summary.add("kind", "graphql");
    summary.add_list("operations", std::vector(effects_.operations.begin(), effects_.operations.end()));
    summary.add_list("mutations", std::vector(effects_.mutations.begin(), effects_.mutations.end()));
  }

  void recast(const Error& error, Refusal& refusal) const override {
    if (!has_only_a_hash_) return;
    boost::json::object body{{"error", {{"type", code_of(error.reason)}, {"message", "penstock: " + error.message}}}};
    // A strict client takes nothing with a key of ours at the top for a GraphQL response.
    if (wants_graphql_response_) body = {{"extensions", body}};
    // At this, a client of automatic persisted queries sends the text, then and from then on.
    const boost::json::object ask_for_text{{"message", "PersistedQueryNotSupported"},
                                           {"extensions", {{"code", "PERSISTED_QUERY_NOT_SUPPORTED"}}}};
    body["errors"].emplace_array().push_back(ask_for_text);
    refusal.body = to_json(body);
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

    const auto parse = [carrier = *carrier, query = std::string(query_string), text = body.share()] {
      return protocols::read_graphql_request(carrier, query, *text);
    };
    auto parsing = net::offload(query_string.size() + body.content().size(), parse);
    Result<protocols::GraphqlEffects> effects = co_await parsing;
    if (!effects) co_return effects.error();
    effects_ = std::move(*effects);
    // Or a rule that allows only GET would not be read-only.
    if (is_in_url && !effects_.mutations.empty()) co_return unreadable("a mutation must be sent by POST");
    memory_.move_to(body.account());
    co_return memory_.cover(effects_.footprint());
  }

  const policy::Rule& first_rule_;
  protocols::GraphqlEffects effects_;
  net::MemoryCharge memory_;
  bool has_only_a_hash_ = false;
  bool wants_graphql_response_ = false;
};

}  // namespace

std::unique_ptr<ProtocolCheck> make_graphql_check(BindingRules rules, const http::RequestHead& /*request*/) {
  return std::make_unique<GraphqlCheck>(*rules.front());
}

}  // namespace penstock::pipeline
