#include "proxy/admin/grant_terms.hpp"

#include <fmt/format.h>

#include "policy/base/json.hpp"
#include "policy/yaml/units.hpp"
#include "proxy/admin/repeated_keys.hpp"
#include "proxy/admin/service/terms.hpp"

namespace penstock::server {
namespace {

constexpr Duration default_ttl = std::chrono::minutes(10);

constexpr std::string_view ttl_form = R"(`ttl` must be a duration of a year at most, as in "90s" or "10m")";

Error bad(std::string message) { return {Reason::bad_request, std::move(message)}; }

Status read_labels(const boost::json::value& value, grants::Labels& labels) {
  Error mistake = bad(R"(`labels` must be an object of strings, as in {"task": "42"})");
  if (!value.is_object()) return mistake;
  for (const auto& label : value.get_object()) {
    if (!label.value().is_string()) return mistake;
    labels.emplace(std::string_view(label.key()), std::string_view(label.value().get_string()));
  }
  return {};
}

std::size_t members_in(const boost::json::value& value) {
  std::size_t count = 0;
  if (const boost::json::array* items = value.if_array()) {
    for (const boost::json::value& item : *items) count += members_in(item);
  } else if (const boost::json::object* members = value.if_object()) {
    for (const auto& member : *members) count += 1 + members_in(member.value());
  }
  return count;
}

Status read_member(std::string_view name, const boost::json::value& value, grants::Terms& terms) {
  if (name == "labels") return read_labels(value, terms.labels);
  const std::string_view text = value.is_string() ? std::string_view(value.get_string()) : "";
  if (name == "tool") {
    terms.tool = text;
  } else if (name == "ttl") {
    terms.ttl = policy::loader::parse_duration(text);
    if (!terms.ttl) return bad(std::string(ttl_form));
  } else if (name == "source") {
    terms.source = IpAddress::parse(text);
    if (!terms.source) return bad(R"(`source` must be one IP address, as in "172.18.0.5")");
  } else {
    return bad(fmt::format("unknown key '{}'; a grant takes tool, ttl, source, labels, allow, deny and limits", name));
  }
  return {};
}

}  // namespace

Result<grants::Terms> parse_grant_terms(std::string_view body) {
  const std::optional<boost::json::object> object = parse_json_object(body);
  if (!object) return bad(R"(the body must be one JSON object, as in {"tool": "coder", "ttl": "10m"})");
  grants::Terms terms{.ttl = default_ttl};
  boost::json::object scope;
  for (const auto& member : *object) {
    if (member.key() == "allow" || member.key() == "deny" || member.key() == "limits") {
      scope[member.key()] = member.value();
      continue;
    }
    if (Status read = read_member(member.key(), member.value(), terms); !read) return read.error();
  }
  if (members_written(body) != members_in(*object)) return bad("a key is repeated; give each once");
  if (terms.tool.empty()) return bad("`tool` must be the name of one of the policy's tools");
  if (!scope.empty()) terms.scope = to_json(scope);
  return terms;
}

Result<grants::Amendment> parse_amendment(std::string_view body) {
  const Result<Terms> given = Terms::parse(body, {{"ttl"}, {"frozen", boost::json::kind::bool_}}, R"({"ttl": "10m"})");
  if (!given) return given.error();
  grants::Amendment amendment{.ttl = policy::loader::parse_duration(given->text("ttl"))};
  if (given->has("ttl") && !amendment.ttl) return bad(std::string(ttl_form));
  if (given->has("frozen")) amendment.frozen = given->flag("frozen");
  if (!amendment.ttl && !amendment.frozen) return bad("give `ttl`, `frozen` or both");
  return amendment;
}

}  // namespace penstock::server
