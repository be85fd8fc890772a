#include <algorithm>

#include <fmt/format.h>

#include "policy/decide/binding.hpp"
#include "policy/decide/decision.hpp"
#include "policy/protocols/model/request.hpp"
#include "policy/protocols/unreadable.hpp"
#include "policy/rules/paths/glob.hpp"
#include "policy/rules/url.hpp"

namespace penstock::protocols {
namespace {

using policy::matches_any_glob;

/// Only a URL that every parser reads alike.
std::optional<policy::Url> plain_url(std::string_view text) {
  const std::string scheme = lower_case(text.substr(0, text.find("://")));
  const std::string_view to_path = text.substr(0, text.find_first_of("/?#", scheme.size() + 3));
  const bool is_plain = std::ranges::none_of(text, [](unsigned char c) { return c < ' ' || c == '\\'; }) &&
                        std::ranges::all_of(to_path, [](unsigned char c) { return c > ' ' && c < 0x7f && c != '%'; });
  if (!is_plain || (scheme != "https" && scheme != "http") || scheme.size() == text.size()) return std::nullopt;
  Result<policy::Url> url = policy::Url::parse(text);
  return url ? std::optional(std::move(*url)) : std::nullopt;
}

/// Empty if the tool may.
std::string objection_to(const policy::Requester& who, const policy::Url& url, std::string_view method) {
  const auto& [host, port] = url.authority;
  const policy::Query query{host, port, url.tls, method, url.path};
  const bool is_opaque = policy::find_opaque_rule(who.tool, host, port) != nullptr;
  const policy::Decision decision =
      is_opaque ? policy::decide_destination(who, host, port) : policy::decide(who, query);
  if (decision.refusal) return decision.refusal->message;
  const policy::Bindings bindings = policy::bindings_for(who, query);
  if (bindings.protocols.empty() && bindings.approval.empty()) return {};
  return "a rule checks each request to it, and would not see the vendor's";
}

}  // namespace

Status check(const policy::ModelRule& rule, const ModelRequest& request) {
  if (request.model.empty() && !matches_any_glob(rule.names, ""))
    return unreadable("it names no model, and `model.names` is set");
  for (const std::string& model : request.models) {
    if (!matches_any_glob(rule.names, model))
      return unreadable(fmt::format("the model {} is not in `model.names`", quote(model)));
  }
  for (const std::string& name : request.server_tools) {
    if (!matches_any_glob(rule.server_tools, name)) {
      return unreadable(fmt::format("the server tool {} is not in `model.server_tools`", quote(name)));
    }
  }
  return {};
}

Status check_fetches(const policy::Requester& who, const Host& vendor, const ModelRequest& request) {
  for (const auto& [text, is_mcp_server] : request.fetches) {
    const std::optional<policy::Url> url = plain_url(text);
    if (!url)
      return unreadable(fmt::format("the vendor would fetch {}, which is no plain http or https URL", quote(text)));
    // Gemini names an uploaded file by a URL on its own host.
    if (url->authority.host.text() == vendor.text() && !is_mcp_server && url->path.find("/files/") != std::string::npos)
      continue;
    if (const std::string objection = objection_to(who, *url, is_mcp_server ? "POST" : "GET"); !objection.empty()) {
      return unreadable(fmt::format("the vendor would {} {} for this tool, but {}", is_mcp_server ? "call" : "fetch",
                                    quote(url->to_string()), objection));
    }
  }
  return {};
}

}  // namespace penstock::protocols
