#pragma once

#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fuzz/choices.hpp"
#include "fuzz/reference_policy.hpp"

// Makes rules and requests from so few parts that they often meet. Addresses are public, and are never dialled.
namespace penstock::fuzz {

inline constexpr int some_ports[] = {443, 80, 8443};

inline std::string choose_host(Choices& choices) {
  static constexpr const char* addresses[] = {"8.8.8.8", "8.8.4.4", "8.80.8.8", "2606:4700::1"};
  static constexpr const char* labels[] = {"a.", "b.", "ab."};
  if (choices.one_in(6)) return choices.among(addresses);
  std::string name = "test";
  for (std::size_t depth = choices.below(4); depth > 0; --depth) name.insert(0, choices.among(labels));
  return name;
}

inline std::string choose_path(Choices& choices, bool is_pattern) {
  static constexpr std::string_view parts[] = {"/a",  "/b",  "/",   "a", "A",   "*",  "/*",  "/**", "%2F",
                                               "%2f", "%61", "%2A", ";", "%3b", "\\", "%5C", "%",   "%25"};
  std::string path;
  for (std::size_t count = choices.below(7); count > 0; --count) {
    const std::string_view part = choices.among(parts);
    const bool makes_partial_stars = part == "*" ? path.ends_with('*') : path.ends_with("**") && part[0] != '/';
    if (!is_pattern || !makes_partial_stars) path += part;
  }
  return path.starts_with('/') ? path : '/' + path;
}

inline reference::Rule choose_rule(Choices& choices, bool may_be_opaque) {
  static constexpr const char* wide_hosts[] = {"*", "8.", "8.8.", "8.8.8.", "2606:4700:"};
  static constexpr const char* methods[] = {"GET", "POST", "HEAD", "OPTIONS", "WEBSOCKET"};
  reference::Rule rule;
  rule.host = choices.one_in(4) ? choices.among(wide_hosts) : choose_host(choices);
  if (rule.host.ends_with("test") && choices.one_in(2)) rule.host.insert(0, "*.");
  for (std::size_t count = choices.below(3); count > 0; --count) rule.ports.push_back(choices.among(some_ports));
  rule.is_opaque = may_be_opaque && choices.one_in(16);
  if (rule.is_opaque) return rule;
  for (std::size_t count = choices.below(3); count > 0; --count) rule.methods.emplace_back(choices.among(methods));
  for (std::size_t count = choices.below(3); count > 0; --count) rule.paths.push_back(choose_path(choices, true));
  return rule;
}

inline reference::Request choose_request(Choices& choices) {
  static constexpr const char* methods[] = {"GET", "POST", "HEAD", "OPTIONS", "WEBSOCKET", "DELETE", "get", "Post"};
  return {.host = choose_host(choices),
          .port = choices.among(some_ports),
          .method = choices.among(methods),
          .override_method = choices.one_in(4) ? choices.among(methods) : "",
          .path = choose_path(choices, false),
          .has_body = choices.one_in(4)};
}

inline std::string spelt_host(std::string host) {
  if (host.ends_with(':')) return host + ":/32";
  if (!host.ends_with('.')) return host;
  const auto octets = std::ranges::count(host, '.');
  for (auto octet = octets; octet < 3; ++octet) host += "0.";
  return fmt::format("{}0/{}", host, octets * 8);
}

inline std::string as_yaml(const std::vector<reference::Rule>& rules) {
  std::string text;
  for (const reference::Rule& rule : rules) {
    text += fmt::format("{{host: '{}'", spelt_host(rule.host));
    if (!rule.ports.empty()) text += fmt::format(", ports: [{}]", fmt::join(rule.ports, ", "));
    if (!rule.methods.empty()) text += fmt::format(", methods: [{}]", fmt::join(rule.methods, ", "));
    if (!rule.paths.empty()) text += fmt::format(", paths: ['{}']", fmt::join(rule.paths, "', '"));
    text += rule.is_opaque ? ", mode: tcp}, " : "}, ";
  }
  return text;
}

inline std::string as_yaml(const reference::Tool& tool) {
  return fmt::format("{{version: 1, tools: {{t: {{enforce: {}, allow: [{}], deny: [{}]}}}}}}", tool.enforce,
                     as_yaml(tool.allow), as_yaml(tool.deny));
}

}  // namespace penstock::fuzz
