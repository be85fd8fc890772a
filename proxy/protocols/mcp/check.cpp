#include <algorithm>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/protocols/mcp/request.hpp"
#include "policy/protocols/unreadable.hpp"
#include "proxy/pipeline/body/media_type.hpp"
#include "proxy/protocols/mcp/listing_body.hpp"
#include "proxy/protocols/registry.hpp"

namespace penstock::pipeline {
namespace {

using protocols::ListingFilter;
using protocols::McpMessage;
using protocols::unreadable;

/// Newer clients copy the method and the tool into fields, by which a gateway may route.
Status check_copies(const http::Fields& fields, const McpMessage& message) {
  for (const http::Field field : fields) {
    const bool other_method = field.is("Mcp-Method") && field.value != message.method;
    const bool other_tool = field.is("Mcp-Name") && !message.tool.empty() && field.value != message.tool &&
                            field.value != "=?base64?" + base64_encode(message.tool) + "?=";
    if (other_method || other_tool) return unreadable(fmt::format("{} does not agree with the body", field.name));
  }
  return {};
}

/// For MCP over streamable HTTP. Every rule must permit every message.
class McpCheck final : public ProtocolCheck {
 public:
  explicit McpCheck(BindingRules rules) : rules_(rules.begin(), rules.end()) {}

  net::Task<Status> read(http::RequestHead& request, HeldBody& body) override;
  Status judge(BindingRules rules) const override;
  void summarise(protocols::Summary& summary) const override;
  bool is_preliminary(BindingRules asking) const override;
  void recast(const Error& error, Refusal& refusal) const override;
  net::Task<Result<http::Source*>> filter_response(http::ResponseHead& head, http::Source& body) override;

 private:
  net::Task<Status> read_post(const http::RequestHead& request, HeldBody& body);
  Error explained(const Error& error) const;
  bool permits_tool(std::string_view tool) const {
    return std::ranges::all_of(
        rules_, [&](const policy::Rule* rule) { return rule->as<policy::McpRule>()->permits_tool(tool); });
  }

  std::vector<const policy::Rule*> rules_;
  std::string_view caller_;  // The policy's tool, not an MCP one.
  MemoryQuota quota_;
  std::string text_;  // A copy, as a reload has the messages judged again after the body has gone.
  protocols::McpRequest posted_;
  bool asks_for_list_ = false;
  bool opens_stream_ = false;
  std::unique_ptr<ListingBody> listing_;
};

Error McpCheck::explained(const Error& error) const {
  if (error.reason != Reason::operation_not_allowed) return error;
  return unreadable(fmt::format("rule {} lets only MCP that it can read pass here: {}", rules_[0]->id, error.message));
}

net::Task<Status> McpCheck::read_post(const http::RequestHead& request, HeldBody& body) {
  const Result<std::string> type = sure_media_type_of(request);
  if (!type) co_return type.error();
  if (*type != "application/json") co_return unreadable("Content-Type is not application/json");
  Status status = co_await body.hold_all();
  if (status) status = quota_.cover(body.tool(), body.content().size());
  if (!status) co_return status;

  text_ = body.content();
  Result<protocols::McpRequest> posted = protocols::read_mcp_request(text_);
  if (!posted) co_return posted.error();
  posted_ = std::move(*posted);
  for (const McpMessage& message : posted_.messages) {
    if (Status same = check_copies(request.fields, message); !same) co_return same;
    asks_for_list_ = asks_for_list_ || message.method == policy::mcp_list_method;
  }
  co_return Status();
}

net::Task<Status> McpCheck::read(http::RequestHead& request, HeldBody& body) {
  caller_ = body.tool();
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
  if (asks_for_list_ || opens_stream_) request.fields.set("Accept-Encoding", "identity");
  co_return Status();
}

Status McpCheck::judge(BindingRules rules) const {
  for (const policy::Rule* rule : rules) {
    for (const McpMessage& message : posted_.messages) {
      const Status permitted = protocols::check(*rule->as<policy::McpRule>(), message);
      if (permitted) continue;
      return Error{Reason::operation_not_allowed,
                   fmt::format("rule {} refuses this {}: {}", rule->id, posted_.is_batch ? "whole batch" : "request",
                               permitted.error().message)};
    }
  }
  return {};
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
  refusal.body = protocols::mcp_errors(posted_, error.reason, message);
  // The SDKs hand an error to the caller only from a 200. Other statuses stay, as they tell HTTP clients to retry.
  if (!refusal.body.empty() && refusal.head.status == 403) refusal.head.status = 200;
  if (refusal.body.empty()) refusal.body = protocols::mcp_error("null", error.reason, message);
  refusal.head.fields.set("Content-Type", "application/json");
}

net::Task<Result<http::Source*>> McpCheck::filter_response(http::ResponseHead& head, http::Source& body) {
  const bool is_stream = media_type_of(head) == "text/event-stream";
  const bool may_list = asks_for_list_ || (opens_stream_ && is_stream);
  if (!may_list || !head.has_body || head.status >= 300) co_return &body;
  const std::optional<http::codings::Coding> coding = http::codings::coding_in(head.fields, "Content-Encoding");
  if (!coding) co_return Error{Reason::upstream_failed, "the MCP server's reply has an unknown Content-Encoding"};

  ListingFilter filter(
      is_stream ? ListingFilter::Format::event_stream : ListingFilter::Format::json,
      [this](std::string_view tool) { return permits_tool(tool); }, HeldBody::max_size);
  listing_ = std::make_unique<ListingBody>(body, *coding, std::move(filter), caller_);
  for (const std::string_view name : {"Content-Encoding", "Content-Digest", "Repr-Digest", "ETag"}) {
    head.fields.remove(name);
  }
  head.content_length.reset();
  if (!is_stream) {
    const Result<std::size_t> size = co_await listing_->fill();
    if (!size) co_return size.error();
    head.content_length = *size;
  }
  co_return listing_.get();
}

}  // namespace

std::unique_ptr<ProtocolCheck> make_mcp_check(BindingRules rules, const http::RequestHead& /*request*/) {
  return std::make_unique<McpCheck>(rules);
}

}  // namespace penstock::pipeline
