#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/rules/host_pattern.hpp"
#include "policy/yaml/document.hpp"

// The words of a rule's short form, "[METHOD,METHOD ][SCHEME://]HOST[:PORT][/PATH]". All of these throw Mistake.
namespace penstock::policy::loader {

struct Target {
  enum class Scheme { none, http, https };

  Scheme scheme;
  HostPattern host;
  std::optional<std::uint16_t> port;
  std::string path;  // Empty if none is written.

  bool operator==(const Target&) const = default;
};

/// `text` is all or part of `node`.
Target read_target(const Node& node, std::string_view text);
HostPattern read_host_pattern(const Node& node, std::string_view text);

/// Appends the methods in `text`, which commas or spaces separate, in upper case.
void read_methods(const Node& node, std::string_view text, std::vector<std::string>& methods);

struct Shorthand {
  std::vector<std::string> methods;
  std::string_view target;  // Points into the node.
};

Shorthand read_shorthand(const Node& node);

}  // namespace penstock::policy::loader
