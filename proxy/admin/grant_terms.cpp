#include "proxy/admin/grant_terms.hpp"

#include <fmt/format.h>

#include "policy/base/json.hpp"
#include "policy/yaml/units.hpp"
#include "proxy/admin/repeated_keys.hpp"

namespace penstock::server {
namespace {

constexpr Duration default_ttl = std::chrono::minutes(10);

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

Status read_member(std::string_view name, const boost::json::value& value, grants::Terms& terms) {
  if (name == "labels") return read_labels(value, terms.labels);
  const std::string_view text = value.is_string() ? std::string_view(value.get_string()) : "";
  if (name == "tool") {
    terms.tool = text;
  } else if (name == "ttl") {
    terms.ttl = policy::loader::parse_duration(text);
    if (!terms.ttl) return bad(R"(`ttl` must be a duration of a year at most, as in "90s" or "10m")");
  } else if (name == "source") {
    terms.source = IpAddress::parse(text);
    if (!terms.source) return bad(R"(`source` must be one IP address, as in "172.18.0.5")");
  } else {
    return bad(fmt::format("unknown key '{}'; a grant takes tool, ttl, source and labels", name));
  }
  return {};
}

}  // namespace

Result<grants::Terms> parse_grant_terms(std::string_view body) {
  const std::optional<boost::json::object> object = parse_json_object(body);
  if (!object) return bad(R"(the body must be one JSON object, as in {"tool": "coder", "ttl": "10m"})");
  grants::Terms terms{.ttl = default_ttl};
  for (const auto& member : *object) {
    if (Status read = read_member(member.key(), member.value(), terms); !read) return read.error();
  }
  if (members_written(body) != object->size() + terms.labels.size()) return bad("a key is repeated; give each once");
  if (terms.tool.empty()) return bad("`tool` must be the name of one of the policy's tools");
  return terms;
}

}  // namespace penstock::server
