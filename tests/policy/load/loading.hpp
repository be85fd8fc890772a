#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "policy/decide/decision.hpp"
#include "policy/load/load.hpp"

namespace penstock::policy::loading {

/// Has no file and no variable.
inline const Machine bare_machine{.root = "/dev/null"};

inline Policy must(Result<Policy> policy) {
  if (!policy) throw std::runtime_error(policy.error().message);
  return std::move(*policy);
}

inline Policy load(const std::string& text, const Machine& machine = bare_machine) {
  return must(load_text(text, "p.yaml", machine));
}

inline std::string error_of(const std::string& text, const Machine& machine = bare_machine) {
  const auto policy = load_text(text, "p.yaml", machine);
  return policy ? "(it loaded)" : policy.error().message;
}

/// The rule starts at line 5, column 9.
inline std::string with_rule(const std::string& rule, const std::string& list = "allow") {
  return "version: 1\ntools:\n  t:\n    " + list + ":\n      - " + rule + "\n";
}

/// The text starts at line 3.
inline std::string with_section(const std::string& text) { return "version: 1\ntools: {coder: {}}\n" + text + "\n"; }

/// "METHODS HOST PORTS PATHS" for each, with * for all.
inline std::vector<std::string> summarise(const std::vector<Rule>& rules) {
  std::vector<std::string> lines;
  for (const Rule& rule : rules) {
    std::string methods, ports, paths;
    for (const std::string& method : rule.methods.names()) methods += "," + method;
    for (const auto port : rule.ports) ports += "," + std::to_string(port);
    for (const PathPattern& path : rule.paths) paths += "," + path.text();
    const auto listed = [](const std::string& list) { return list.empty() ? "*" : list.substr(1); };
    lines.push_back(listed(methods) + " " + rule.host.to_string() + " " + listed(ports) + " " + listed(paths));
  }
  return lines;
}

inline Decision ask(const Tool& tool, const std::string& method, const Url& url) {
  return decide(tool, {url.authority.host, url.authority.port, url.tls, method, url.path, {}});
}

}  // namespace penstock::policy::loading
