#include "proxy/audit/read/har.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/formats.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "proxy/audit/read/views.hpp"

namespace penstock::reports {
namespace {

namespace json = boost::json;
using namespace std::chrono;

constexpr int unknown_size = -1;

json::object named_value(std::string_view name, std::string_view value) { return {{"name", name}, {"value", value}}; }

json::array headers_of(const Entry& entry, std::string_view member) {
  json::array headers;
  const json::value* pairs = entry.members->if_contains(member);
  if (pairs == nullptr || !pairs->is_array()) return headers;
  for (const json::value& item : pairs->get_array()) {
    const json::array* pair = item.if_array();
    if (pair == nullptr || pair->size() != 2 || !pair->front().is_string() || !pair->back().is_string()) continue;
    headers.push_back(named_value(pair->front().get_string(), pair->back().get_string()));
  }
  return headers;
}

std::string_view value_of(const json::array& headers, std::string_view name) {
  for (const json::value& header : headers) {
    if (string_member(header.get_object(), "name") == name) return *string_member(header.get_object(), "value");
  }
  return {};
}

json::array parameters_of(std::string_view query) {
  json::array parameters;
  while (!query.empty()) {
    std::string_view value = take_until(query, '&');
    const std::string_view name = take_until(value, '=');
    parameters.push_back(named_value(percent_decode(name), percent_decode(value)));
  }
  return parameters;
}

json::object content_of(const json::object* body, const json::array& headers) {
  json::object content{{"mimeType", value_of(headers, "content-type")}};
  if (body == nullptr) return content;
  content["text"] = string_member(*body, "text").value_or("");
  if (body->contains("truncated")) content["comment"] = "truncated";
  if (body->contains("binary")) content["comment"] = "binary, not recorded";
  return content;
}

json::object message_of(const Entry& entry, const json::array& headers, std::uint64_t body_size) {
  const std::string_view protocol = entry.text("protocol");
  return {{"httpVersion", protocol == "h2" ? "HTTP/2" : upper_case(protocol)},
          {"cookies", json::array()},
          {"headers", headers},
          {"headersSize", unknown_size},
          {"bodySize", body_size}};
}

json::object request_of(const Entry& entry) {
  const json::array headers = headers_of(entry, "request_headers");
  const std::string_view query = entry.text("query");
  json::object request = message_of(entry, headers, entry.bytes_up);
  request["method"] = entry.method == "WEBSOCKET" ? "GET" : entry.method;
  request["url"] = entry.url().append(query.empty() ? "" : "?").append(query);
  request["queryString"] = parameters_of(query);
  if (const auto* body = object_member(*entry.members, "request_body")) request["postData"] = content_of(body, headers);
  return request;
}

json::object response_of(const Entry& entry) {
  const json::array headers = headers_of(entry, "response_headers");
  json::object content = content_of(object_member(*entry.members, "response_body"), headers);
  content["size"] = entry.bytes_down;
  json::object response = message_of(entry, headers, entry.bytes_down);
  response["status"] = entry.status;
  response["statusText"] = "";
  response["redirectURL"] = value_of(headers, "location");
  response["content"] = std::move(content);
  return response;
}

double milliseconds_of(const Entry& entry) {
  constexpr double longest = 1e11;
  const json::value* elapsed = entry.members->if_contains("duration_ms");
  return elapsed != nullptr && elapsed->is_number() ? std::clamp(elapsed->to_number<double>(), 0.0, longest) : 0;
}

/// A record's time is that of the exchange's end.
std::string start_of(const Entry& entry, double elapsed) {
  const WallTime end = parse_iso_time(entry.time).value_or(WallTime());
  const WallTime start = std::max(end - milliseconds(static_cast<std::int64_t>(elapsed)), WallTime());
  std::string text = format_iso_time(start);
  return text.insert(text.size() - 1,
                     fmt::format(".{:03}", floor<milliseconds>(start - floor<seconds>(start)).count()));
}

}  // namespace

std::string Har::opening(std::string_view penstock_version) {
  return fmt::format(R"({{"log":{{"version":"1.2","creator":{{"name":"penstock","version":"{}"}},"entries":[)",
                     penstock_version);
}

std::string Har::add(const Entry& entry) {
  if (!entry.is_exchange() || (entry.scheme != "https" && entry.scheme != "http")) return {};
  const double elapsed = milliseconds_of(entry);
  json::object item{{"startedDateTime", start_of(entry, elapsed)},
                    {"time", elapsed},
                    {"request", request_of(entry)},
                    {"response", response_of(entry)},
                    {"cache", json::object()},
                    {"timings", json::object{{"send", 0}, {"wait", elapsed}, {"receive", 0}}}};
  if (!entry.address.empty()) item["serverIPAddress"] = entry.address;
  if (entry.is_begin()) item["comment"] = "unfinished";
  for (const std::string name : {"id", "tool", "grant", "decision", "reason", "rule", "credential", "findings"}) {
    if (const json::value* value = entry.members->if_contains(name)) item['_' + name] = *value;
  }
  return (std::exchange(has_entries_, true) ? ",\n" : "\n") + ascii_json(json::serialize(item));
}

}  // namespace penstock::reports
