#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/load/machine.hpp"
#include "policy/load/target.hpp"
#include "policy/rules/credentials/credential.hpp"
#include "policy/rules/location.hpp"
#include "policy/rules/paths/path_pattern.hpp"
#include "policy/rules/policy.hpp"
#include "policy/yaml/document.hpp"

namespace penstock::policy::loader {

/// What the readers of one policy share. It lives for one load, and its views point into that load's document.
struct Context {
  std::string file;
  const Machine& machine;
  bool is_built_in = false;

  std::map<std::string_view, std::shared_ptr<const Credential>> credentials;
  std::set<std::string_view> tools;
  std::span<const Include> includes;
  std::shared_ptr<const Bounds> ceiling;
  bool is_included = false;  // The file is a team's.
  std::string tool;          // The one whose rules are being read.
  std::size_t rule_count = 0;

  // Worked out once, however many rules repeat them.
  std::map<std::string, PathPattern> patterns;
  std::map<std::string_view, std::vector<Target>> registries;

  Error error_of(const Mistake& mistake) const {
    const Location location{file, mistake.position.line, mistake.position.column};
    return {Reason::bad_configuration, location.to_string() + ": " + mistake.message};
  }
  Location locate(const Node& node) const { return {file, node.position.line, node.position.column}; }
};

}  // namespace penstock::policy::loader
