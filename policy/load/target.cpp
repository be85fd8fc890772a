#include "policy/load/target.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/rules/method_set.hpp"
#include "policy/yaml/fields.hpp"

namespace penstock::policy::loader {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t most_methods = 64;

bool is_method(std::string_view word) {
  const std::string name = upper_case(word);
  return name == "CONNECT" || std::ranges::count(known_methods, name) != 0;
}

Target::Scheme take_scheme(const Node& node, std::string_view& text) {
  const auto end = text.find("://");
  if (end == npos || text.find('/') < end) return Target::Scheme::none;
  const std::string scheme = lower_case(text.substr(0, end));
  text.remove_prefix(end + 3);
  if (scheme == "https" || scheme == "wss") return Target::Scheme::https;
  if (scheme == "http" || scheme == "ws") return Target::Scheme::http;
  fail(node.position, "a rule's URL must be http, https, ws or wss", "correct the scheme, or write HOST:PORT");
}

// Where the host and port end. After an address that is not in a URL, "/8" is a prefix length and not a path.
std::size_t authority_length(std::string_view text, Target::Scheme scheme) {
  const auto slash = text.find('/');
  if (slash == npos) return text.size();
  if (scheme != Target::Scheme::none || !IpAddress::parse(text.substr(0, slash))) return slash;
  const std::string_view after = text.substr(slash + 1);
  if (!parse_unsigned(after.substr(0, after.find_first_of(":/")))) return slash;
  return std::min(text.find('/', slash + 1), text.size());
}

std::optional<std::uint16_t> take_port(const Node& node, std::string_view& authority) {
  const auto colon = authority.rfind(':');
  if (colon == npos) return std::nullopt;
  const auto host_end = authority.find_last_of("]/");
  const bool is_in_ipv6_address = host_end == npos ? authority.find(':') != colon : colon < host_end;
  if (is_in_ipv6_address) return std::nullopt;
  const auto port = parse_unsigned(authority.substr(colon + 1));
  if (!port || *port == 0 || *port > UINT16_MAX) {
    fail(node.position, "what follows the colon is not a port", "write a number from 1 to 65535, or use 'ports'");
  }
  authority = authority.substr(0, colon);
  return static_cast<std::uint16_t>(*port);
}

}  // namespace

HostPattern read_host_pattern(const Node& node, std::string_view text) {
  return parsed(node, HostPattern::parse(text), "this is not a host",
                "write a name, \"*.name\", an address, a CIDR or \"*\"");
}

Target read_target(const Node& node, std::string_view text) {
  if (is_method(text.substr(0, text.find(',')))) {
    fail(node.position, "a method is not a host",
         "write the host after it, as in \"GET,POST example.com\", in quotes in a shell or inside [ ]");
  }
  const Target::Scheme scheme = take_scheme(node, text);
  text = take_until(text, '#');
  if (text.find('?') != npos) fail(node.position, "a rule cannot match a query", "remove the ? and what follows it");
  std::string_view authority = text.substr(0, authority_length(text, scheme));
  std::string_view path = text.substr(authority.size());
  if (authority.empty()) fail(node.position, "the host is missing", "write it before the path, as in example.com/path");
  if (authority.find('@') != npos) {
    fail(node.position, "a rule cannot hold a user or password", "remove them, and name a 'credential' instead");
  }
  // A browser adds this slash to a bare site's address.
  if (scheme != Target::Scheme::none && path == "/") path = {};
  const auto port = take_port(node, authority);
  return {scheme, read_host_pattern(node, authority), port, std::string(path)};
}

void read_methods(const Node& node, std::string_view text, std::vector<std::string>& methods) {
  constexpr std::string_view separators = ", \t";
  if (text.find_first_not_of(separators) == npos) fail(node.position, "a method is missing", "write one, such as GET");
  for (auto start = text.find_first_not_of(separators); start != npos; start = text.find_first_not_of(separators)) {
    text.remove_prefix(start);
    const std::string_view word = text.substr(0, text.find_first_of(separators));
    text.remove_prefix(word.size());
    const std::string name = upper_case(word);
    if (name.find_first_of(".:/") != npos) {
      fail(node.position, "a rule is \"METHODS HOST/PATH\", with one host and no other space",
           "start each rule on its own line with '- ', and write a space in a path as %20");
    }
    if (name.starts_with('-')) fail(node.position, "a method cannot start with a dash", "put a space after the dash");
    // A misspelt method in a deny rule would deny nothing. One that resembles none may be a server's own.
    if (!is_method(name) && name != "ALL" && (may_hold_secret(word) || !closest(name, known_methods).empty())) {
      fail(node.position, fmt::format("unknown method {}", mention(word)), suggest(name, known_methods));
    }
    methods.push_back(name);
    if (methods.size() > most_methods) fail(node.position, "more than 64 methods", "leave them out to match all");
  }
}

Shorthand read_shorthand(const Node& node) {
  const std::string_view text = read_text(node, "a method and a host");
  const auto space = text.find_last_of(" \t");
  Shorthand shorthand{.target = text.substr(space + 1)};
  if (space != npos) read_methods(node, text.substr(0, space), shorthand.methods);
  return shorthand;
}

}  // namespace penstock::policy::loader
