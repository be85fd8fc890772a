#include <algorithm>

#include <fmt/format.h>

#include "policy/protocols/mcp/headers.hpp"
#include "policy/protocols/mcp/request.hpp"
#include "policy/protocols/unreadable.hpp"
#include "proxy/net/fairness/job_pool.hpp"
#include "proxy/pipeline/body/media_type.hpp"
#include "proxy/protocols/mcp/listing_body.hpp"
#include "proxy/protocols/registry.hpp"

namespace penstock::pipeline {
namespace {

using protocols::ListingFilter;
using protocols::McpMessage;
using protocols::unreadable;

/// What a rule says, in a form that may outlive its policy.
struct Terms {
  std::string id;
  std::shared_ptr<const policy::McpRule> rule;
};

std::vector<Terms> terms_of(BindingRules rules) {
  std::vector<Terms> terms;
  for (const policy::Rule* rule : rules) terms.push_back({rule->id, {rule->protocol, rule->as<policy::McpRule>()}});
  return terms;
}

Status judge_by(const std::vector<Terms>& terms, const protocols::McpRequest& posted) {
  for (const auto& [id, rule] : terms) {
    for (const McpMessage& message : posted.messages) {
      const Status permitted = protocols::check(*rule, message);
      if (permitted) continue;
      return Error{Reason::operation_not_allowed,
                   fmt::format("rule {} refuses this {}: {}", id, posted.is_batch ? "whole batch" : "request",
                               permitted.error().message)};
    }
  }
  return {};
}

/// All that takes time in step with a body's size.
struct Reading {
  protocols::McpRequest posted;
  Status readable;
  Status verdict;
};

Reading read_and_judge(std::string_view text, std::span<const protocols::McpHeader> headers,
                       const std::vector<Terms>& terms) {
  Result<protocols::McpRequest> posted = protocols::read_mcp_request(text);
  if (!posted) return {.readable = posted.error()};
  Reading reading{std::move(*posted)};
  for (const McpMessage& message : reading.posted.messages) {
    if (reading.readable) reading.readable = protocols::check_mcp_headers(headers, message);
  }
  reading.verdict = judge_by(terms, reading.posted);
  return reading;
}

std::vector<protocols::McpHeader> mcp_headers_of(const http::Fields& fields) {
  std::vector<protocols::McpHeader> headers;
  for (const http::Field field : fields) {
    std::string name = lower_case(field.name);
    if (name.starts_with("mcp-")) headers.push_back({std::move(name), std::string(field.value)});
  }
  return headers;
}

/// For a stream that another replica holds. The newer transport has no session in its URL, and accepts a stream.
bool looks_like_legacy_post(const http::RequestHead& request) {
  return lower_case(request.target.substr(request.path().size())).find("session") != std::string::npos &&
         request.fields.find("Accept").value_or("").find("event-stream") == std::string_view::npos;
}

/// For MCP over HTTP. Every rule must permit every message.
class McpCheck final : public ProtocolCheck {
 public:
  McpCheck(BindingRules rules, const http::RequestHead& request)
      : request_(request), first_rules_(rules.begin(), rules.end()), terms_(terms_of(rules)) {}

  net::Task<Status> read(http::RequestHead& request, HeldBody& body) override;
  Status judge(BindingRules rules) const override;
  void follow(BindingRules rules) override { terms_ = terms_of(rules); }
  void summarise(protocols::Summary& summary) const override;
  bool is_preliminary(BindingRules asking) const override;
  void recast(const Error& error, Refusal& refusal) const override;
  net::Task<Result<http::Source*>> filter_response(http::ResponseHead& head, http::Source& body) override;

 private:
  net::Task<Status> read_post(const http::RequestHead& request, HeldBody& body);
  Error explained(const Error& error) const;
  bool permits_tool(std::string_view tool) const {
    return std::ranges::all_of(terms_, [&](const Terms& each) { return each.rule->permits_tool(tool); });
  }
  std::string client() const { return account_->name() + ' ' + request_.stated_authority(); }

  const http::RequestHead& request_;
  std::vector<const policy::Rule*> first_rules_;
  std::vector<Terms> terms_;  // Of the policy in force.
  net::AccountPtr account_;
  std::shared_ptr<const std::string> text_;
  protocols::McpRequest posted_;
  Status first_verdict_;
  bool has_wrong_header_ = false;
  bool expects_answer_ = false;
  bool asks_for_list_ = false;
  bool opens_stream_ = false;
  std::unique_ptr<ListingBody> listing_;
};

Error McpCheck::explained(const Error& error) const {
  if (error.reason != Reason::operation_not_allowed || has_wrong_header_) return error;
  return unreadable(fmt::format("rule {} lets only MCP that it can read pass here: {}", terms_[0].id, error.message));
}

net::Task<Status> McpCheck::read_post(const http::RequestHead& request, HeldBody& body) {
  const Result<std::string> type = sure_media_type_of(request);
  if (!type) co_return type.error();
  if (*type != "application/json") co_return unreadable("Content-Type is not application/json");
  if (Status held = co_await body.hold_all(); !held) co_return held;

  text_ = body.share();
  const auto work = [text = text_, headers = mcp_headers_of(request.fields), terms = terms_] {
    return read_and_judge(*text, headers, terms);
  };
  net::Task<Reading> working = net::offload(text_->size(), work);
  Reading reading = co_await working;
  posted_ = std::move(reading.posted);
  first_verdict_ = reading.verdict;
  has_wrong_header_ = !reading.readable && !posted_.messages.empty();
  for (const McpMessage& message : posted_.messages) {
    asks_for_list_ = asks_for_list_ || message.method == policy::mcp_list_method;
    expects_answer_ = expects_answer_ || message.expects_answer();
  }
  co_return reading.readable;
}

net::Task<Status> McpCheck::read(http::RequestHead& request, HeldBody& body) {
  account_ = body.account();
  const std::string& method = request.method;
  Status status;
  if (method == "POST") {
    status = co_await read_post(request, body);
  } else if (method != "GET" && method != "HEAD" && method != "DELETE" && method != "OPTIONS") {
    status = unreadable(fmt::format("MCP has no {} request", method));
  } else if (request.has_body) {
    status = co_await body.hold_all();
    if (status && !body.content().empty()) status = unreadable("only a POST may have a body");
  }
  if (!status) co_return explained(status.error());
  opens_stream_ = method == "GET";
  if (asks_for_list_ || expects_answer_ || opens_stream_) request.fields.set("Accept-Encoding", "identity");
  co_return Status();
}

Status McpCheck::judge(BindingRules rules) const {
  return std::ranges::equal(rules, first_rules_) ? first_verdict_ : judge_by(terms_of(rules), posted_);
}

void McpCheck::summarise(protocols::Summary& summary) const {
  std::vector<std::string> methods;
  std::vector<std::string> tools;
  const auto add_once = [](std::vector<std::string>& names, const std::string& name) {
    if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const McpMessage& message : posted_.messages) {
    add_once(methods, message.method);
    add_once(tools, message.tool);
  }
  summary.add("kind", "mcp");
  summary.add_list("methods", methods);
  summary.add_list("tools", tools);
}

/// What an empty rule would let pass. An `approval` on another rule was not written with MCP in mind, and spares
/// nothing.
bool McpCheck::is_preliminary(BindingRules asking) const {
  const policy::McpRule empty;
  return std::ranges::all_of(asking, [](const policy::Rule* rule) { return rule->as<policy::McpRule>() != nullptr; }) &&
         std::ranges::all_of(posted_.messages,
                             [&](const McpMessage& message) { return protocols::check(empty, message).has_value(); });
}

void McpCheck::recast(const Error& error, Refusal& refusal) const {
  const std::string message = "penstock: " + error.message;
  const auto code = has_wrong_header_ ? protocols::McpCode::header_mismatch : protocols::McpCode::refused;
  refusal.body = protocols::mcp_errors(posted_, error.reason, message, code);
  refusal.head.fields.set("Content-Type", "application/json");
  if (refusal.body.empty()) {
    refusal.body = protocols::mcp_error("null", error.reason, message, code);
  } else if (LegacyStream::deliver(LegacyStream::key_of(client(), request_.target), refusal.body)) {
    refusal.head.status = 202;
  } else if (refusal.head.status == 403 && !looks_like_legacy_post(request_)) {
    // The SDKs hand an error to the caller only from a 200. Other statuses stay, as they tell HTTP clients to retry.
    refusal.head.status = 200;
  }
}

net::Task<Result<http::Source*>> McpCheck::filter_response(http::ResponseHead& head, http::Source& body) {
  const bool is_stream = media_type_of(head) == "text/event-stream";
  // A server sends an answer to whichever request last used its id, so the reply to a call may be a list.
  const bool may_list = asks_for_list_ || expects_answer_ || (opens_stream_ && is_stream);
  if (!may_list || !head.has_body || head.status >= 300) co_return &body;
  const std::optional<http::codings::Coding> coding = http::codings::coding_in(head.fields, "Content-Encoding");
  if (!coding) co_return Error{Reason::upstream_failed, "the MCP server's reply has an unknown Content-Encoding"};

  ListingFilter filter(
      is_stream ? ListingFilter::Format::event_stream : ListingFilter::Format::json,
      [this](std::string_view tool) { return permits_tool(tool); }, HeldBody::max_size, asks_for_list_);
  listing_ = std::make_unique<ListingBody>(body, *coding, std::move(filter), account_);
  if (opens_stream_) listing_->take_refusals_of(client());
  for (const std::string_view name : {"Content-Encoding", "Content-Digest", "Repr-Digest", "ETag"}) {
    head.fields.remove(name);
  }
  if (is_stream || coding != http::codings::Coding::identity) head.content_length.reset();
  if (!is_stream) {
    if (Status filled = co_await listing_->fill(); !filled) co_return filled.error();
    // One that is not whole by now goes on unchanged.
    if (const std::optional<std::uint64_t> size = listing_->whole_size()) head.content_length = size;
  }
  co_return listing_.get();
}

}  // namespace

std::unique_ptr<ProtocolCheck> make_mcp_check(BindingRules rules, const http::RequestHead& request) {
  return std::make_unique<McpCheck>(rules, request);
}

}  // namespace penstock::pipeline
