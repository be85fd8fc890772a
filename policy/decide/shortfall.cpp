#include "policy/decide/shortfall.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "policy/base/address_class.hpp"
#include "policy/base/encoding.hpp"
#include "policy/rules/schedule.hpp"
#include "policy/rules/url.hpp"

namespace penstock::policy {
namespace {

/// A longer path is left out of messages. It is never cut, as the masker would miss half a secret.
constexpr std::size_t max_quoted_path = 512;
constexpr std::size_t max_suggested_methods = 8;
constexpr std::uint16_t postgres_port = 5432;

bool is_quotable(std::string_view path) { return path.size() <= max_quoted_path && printable(path) == path; }

/// The methods that a rule would need. Empty if no rule can list them.
std::optional<MethodSet> methods_for(const Query& query) {
  if (query.method.empty()) return MethodSet();
  std::vector<std::string> names{std::string(query.method)};
  const bool too_many = any_override(query, [&](std::string_view method) {
    names.emplace_back(method);
    return names.size() > max_suggested_methods;
  });
  auto methods = MethodSet::parse(names);
  if (too_many || !methods || !methods->contains(query.method)) return std::nullopt;
  if (!query.has_body || !methods->is_read_only()) return *methods;
  names.emplace_back("POST");
  return *MethodSet::parse(names);
}

std::string suggest_rule(const Query& query, Shortfall shortfall) {
  const auto methods = methods_for(query);
  const auto& address = query.host.address();
  if (shortfall == Shortfall::mode || shortfall == Shortfall::time) return {};
  if (!methods || (address && classify(*address) == AddressClass::forbidden)) return {};

  std::string rule;
  for (const std::string& name : methods->names()) rule += name + ',';
  if (!rule.empty()) rule.back() = ' ';
  rule += query.host.bracketed();
  // Who reads one page of a new host will want the next. A write gets no more than it asked for.
  const bool has_path = !(methods->is_read_only() && shortfall != Shortfall::path) && is_literal_pattern(query.path);
  // After a bare address, a path such as /8 would be read as a prefix length.
  const bool could_be_a_network = has_path && address && query.path.size() > 1 && is_digit(query.path[1]);
  if ((query.port != 443 && query.port != 80) || could_be_a_network) rule += fmt::format(":{}", query.port);
  if (has_path) rule += query.path;
  if (!rule.starts_with('[') && !rule.ends_with(':')) return rule;
  std::string quoted;
  append_json_string(quoted, rule);
  return quoted;
}

Error state_cause(const Query& query, const NearestMiss& miss) {
  const std::string host = query.host.bracketed();
  switch (miss.shortfall) {
    case Shortfall::credential_host:
      return {Reason::host_not_allowed, fmt::format("rule {} has the credential '{}', whose `hosts` leaves out {}",
                                                    miss.rule->id, miss.rule->credential->name, host)};
    case Shortfall::port:
      return {Reason::port_not_allowed, fmt::format("no rule for {} allows port {}", host, query.port)};
    case Shortfall::mode:
      if (miss.rule->protocol) {
        return {Reason::port_not_allowed,
                fmt::format("rule {} allows only `{}` on this port", miss.rule->id, miss.rule->protocol->key)};
      }
      return {Reason::port_not_allowed,
              fmt::format("rule {} has `mode: {}`, so it allows only a tunnel{}, opened by CONNECT or SOCKS5",
                          miss.rule->id, name_of(miss.rule->mode),
                          miss.rule->mode == Mode::passthrough ? " that carries TLS" : "")};
    case Shortfall::method:
      return {Reason::method_not_allowed,
              fmt::format("no rule for {} allows {}{}", host, query.method,
                          query.method_overrides.empty() ? "" : " together with its method-override header")};
    case Shortfall::path:
      return {Reason::path_not_allowed, fmt::format("no rule that allows {} on {} has this path", query.method, host)};
    case Shortfall::body:
      return {Reason::method_not_allowed,
              fmt::format("rule {} is read-only, and this request has a body", miss.rule->id)};
    case Shortfall::time:
      return outside_hours(*miss.rule);
    case Shortfall::host:
    case Shortfall::none:
      break;
  }
  return {Reason::host_not_allowed, fmt::format("no rule allows the host {}", host)};
}

}  // namespace

bool is_literal_pattern(std::string_view path) {
  return is_quotable(path) && path.find_first_of("* #") == std::string_view::npos;
}

bool may_have_method(const Rule& rule, const Query& query) {
  const auto listed = [&](std::string_view method) {
    // An upgrade is a GET to the upstream, which may answer it as one.
    return rule.methods.contains_in_any_case(method) || (method == websocket_method && rule.methods.contains("GET"));
  };
  return listed(query.method) || any_override(query, listed);
}

bool may_have_path(const Rule& rule, const PathReadings& path) {
  return rule.paths.empty() ||
         std::ranges::any_of(rule.paths, [&](const PathPattern& each) { return each.possibly_matches(path); });
}

bool is_for_postgres(const Query& query) { return query.method.empty() && query.port == postgres_port; }

std::string describe(const Query& query) {
  const Authority authority{query.host, query.port};
  if (query.method.empty()) return authority.to_string();
  const Url url{query.tls, authority, std::string(is_quotable(query.path) ? query.path : "/...")};
  return fmt::format("{} {}", query.method, url.to_string());
}

Error outside_hours(const Rule& rule) {
  return {Reason::time_not_allowed, fmt::format("rule {} applies only {}", rule.id, rule.when->text())};
}

Decision refuse_out_of_bounds(const Tool& tool, const Bounds& bounds, const Query& query, const NearestMiss& miss) {
  Error error = state_cause(query, miss);
  if (miss.shortfall == Shortfall::method && query.method.empty()) {
    error = {Reason::port_not_allowed, "a tunnel would hide the requests to it"};
  }
  error.message = fmt::format("{} is not allowed for tool '{}': it is outside {}, where {}", describe(query), tool.name,
                              bounds.layer == Layer::grant ? "its grant's scope" : "the ceiling", error.message);
  return {nullptr, std::move(error)};
}

Decision refuse_unmatched(const Tool& tool, const Query& query, const NearestMiss& miss) {
  Error error = state_cause(query, miss);
  error.message = fmt::format("{} is not allowed for tool '{}': {}", describe(query), tool.name, error.message);
  const bool asks_protocol = miss.shortfall == Shortfall::path && miss.rule->protocol && is_quotable(query.path);
  std::string suggestion = asks_protocol ? miss.rule->protocol->suggest(query) : "";
  if (suggestion.empty()) suggestion = suggest_rule(query, miss.shortfall);
  if (!suggestion.empty() && is_for_postgres(query)) {
    error.message += fmt::format(
        "; for a database, add a rule like this under tools.{}.allow: {{host: \"{}\", postgres: {{user: ROLE, "
        "databases: [NAME]}}, credential: CREDENTIAL}}",
        tool.name, query.host.bracketed());
  } else if (!suggestion.empty()) {
    error.message += fmt::format("; this rule under tools.{}.allow would allow it: {}", tool.name, suggestion);
  }
  return {nullptr, std::move(error), std::move(suggestion)};
}

}  // namespace penstock::policy
