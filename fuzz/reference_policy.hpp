#pragma once

#include <algorithm>
#include <cctype>
#include <functional>
#include <span>
#include <string>
#include <vector>

// What rules mean, worked out from their text in the slowest and plainest way. It uses nothing from policy/.
namespace penstock::fuzz::reference {

struct Rule {
  std::string host;  // A network ends at a dot or colon: "8.8." stands for 8.8.0.0/16.
  std::vector<int> ports;
  std::vector<std::string> methods;
  std::vector<std::string> paths;
  bool is_opaque = false;
};

struct Request {
  std::string host;
  int port = 0;
  std::string method;
  std::string override_method;  // Empty if there is none.
  std::string path;
  bool has_body = false;
};

/// A path's bytes, and two things that are not bytes.
using Symbols = std::u16string;
inline constexpr char16_t escaped_slash = 256;
inline constexpr char16_t wildcard = 257;
inline constexpr unsigned readings = 32;

inline Symbols without_parameters(Symbols path) {
  for (auto at = path.find(';'); at != Symbols::npos; at = path.find(';')) path.erase(at, path.find('/', at) - at);
  return path;
}

inline Symbols decoded(const Symbols& path, char16_t slash) {
  const auto is_hex = [&](std::size_t at) {
    return at < path.size() && path[at] < 128 && std::isxdigit(path[at]) != 0;
  };
  Symbols out;
  for (std::size_t at = 0; at < path.size(); ++at) {
    out += path[at];
    if (path[at] != '%' || !is_hex(at + 1) || !is_hex(at + 2)) continue;
    const int byte =
        std::stoi(std::string{static_cast<char>(path[at + 1]), static_cast<char>(path[at + 2])}, nullptr, 16);
    out.back() = byte == '/' ? slash : static_cast<char16_t>(byte);
    at += 2;
  }
  return out;
}

inline std::vector<Symbols> segments_of(Symbols path, unsigned reading, bool any_case) {
  if ((reading & 1U) != 0) path = without_parameters(path);
  path = decoded(path, (reading & 2U) != 0 ? u'/' : escaped_slash);
  if ((reading & 4U) != 0) std::ranges::replace(path, u'\\', u'/');
  if ((reading & 8U) != 0) path = without_parameters(path);
  while ((reading & 16U) != 0 && path.find(u"//") != Symbols::npos) path.erase(path.find(u"//"), 1);
  std::vector<Symbols> segments;
  for (const char16_t symbol : path) {
    if (symbol == '/') {
      segments.emplace_back();
    } else {
      segments.back() += any_case && symbol < 128 ? static_cast<char16_t>(std::tolower(symbol)) : symbol;
    }
  }
  return segments;
}

template <class Unit, class Same>
bool fits(std::span<const Unit> pattern, std::span<const Unit> text, const Unit& anything, Same same) {
  if (pattern.empty()) return text.empty();
  if (pattern.front() == anything) {
    return fits(pattern.subspan(1), text, anything, same) ||
           (!text.empty() && fits(pattern, text.subspan(1), anything, same));
  }
  return !text.empty() && same(pattern.front(), text.front()) &&
         fits(pattern.subspan(1), text.subspan(1), anything, same);
}

inline unsigned readings_that_match(const std::string& pattern, const std::string& path, bool any_case) {
  Symbols glob(pattern.begin(), pattern.end());
  std::ranges::replace(glob, u'*', wildcard);
  const auto same_segment = [](const Symbols& a, const Symbols& b) {
    return fits<char16_t>(a, b, wildcard, std::equal_to());
  };
  unsigned count = 0;
  for (unsigned reading = 0; reading < readings; ++reading) {
    count +=
        fits<Symbols>(segments_of(glob, reading, any_case), segments_of({path.begin(), path.end()}, reading, any_case),
                      Symbols(2, wildcard), same_segment);
  }
  return count;
}

inline bool has_host(const Rule& rule, const std::string& host) {
  if (rule.host.starts_with('*')) return host.ends_with(rule.host.substr(1));
  return rule.host.ends_with('.') || rule.host.ends_with(':') ? host.starts_with(rule.host) : host == rule.host;
}

inline bool has_destination(const Rule& rule, const Request& request, bool is_deny) {
  const bool by_default = is_deny || request.port == 443 || request.port == 80;
  return has_host(rule, request.host) &&
         (rule.ports.empty() ? by_default : std::ranges::count(rule.ports, request.port) > 0);
}

inline bool has_method(const Rule& rule, const std::string& method) {
  return rule.methods.empty() || std::ranges::count(rule.methods, method) > 0 ||
         (method == "HEAD" && has_method(rule, "GET"));
}

inline std::string in_upper_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(c));
  return text;
}

inline bool denies(const Rule& rule, const Request& request) {
  const auto lists = [&](const std::string& method) {
    return has_method(rule, in_upper_case(method)) || (method == "WEBSOCKET" && has_method(rule, "GET"));
  };
  const auto may_match = [&](const std::string& path) { return readings_that_match(path, request.path, true) > 0; };
  return has_destination(rule, request, true) && (lists(request.method) || lists(request.override_method)) &&
         (rule.paths.empty() || std::ranges::any_of(rule.paths, may_match));
}

inline bool allows(const Rule& rule, const Request& request) {
  const auto writes = [](const std::string& method) {
    return method != "GET" && method != "HEAD" && method != "OPTIONS";
  };
  const auto must_match = [&](const std::string& path) {
    return readings_that_match(path, request.path, false) == readings;
  };
  return !rule.is_opaque && has_destination(rule, request, false) && has_method(rule, request.method) &&
         (request.override_method.empty() || has_method(rule, in_upper_case(request.override_method))) &&
         (!request.has_body || rule.methods.empty() || std::ranges::any_of(rule.methods, writes)) &&
         (rule.paths.empty() || std::ranges::any_of(rule.paths, must_match));
}

struct Tool {
  std::vector<Rule> allow;
  std::vector<Rule> deny;
  bool enforce = true;
};

struct Verdict {
  bool allowed;
  std::string rule;  // Its id, or empty.
};

inline Verdict decide(const Tool& tool, const Request& request) {
  for (std::size_t i = 0; i < tool.deny.size(); ++i) {
    if (denies(tool.deny[i], request)) return {false, "t.deny[" + std::to_string(i) + "]"};
  }
  for (std::size_t i = 0; i < tool.allow.size(); ++i) {
    if (allows(tool.allow[i], request)) return {true, "t.allow[" + std::to_string(i) + "]"};
  }
  return {!tool.enforce, ""};
}

}  // namespace penstock::fuzz::reference
