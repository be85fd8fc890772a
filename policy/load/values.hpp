#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/address.hpp"
#include "policy/base/clock.hpp"
#include "policy/load/context.hpp"
#include "policy/redaction/action.hpp"
#include "policy/rules/credentials/secret_ref.hpp"
#include "policy/yaml/fields.hpp"

// The kinds of value that several sections use. All of these throw Mistake.
namespace penstock::policy::loader {

/// From 1 to `most`.
std::uint64_t read_count(const Node& node, std::string_view expected, std::uint64_t most);
Duration read_duration(const Node& node);
/// In bytes, and more than none.
std::uint64_t read_size(const Node& node);
std::vector<Cidr> read_networks(const Node& node, std::string_view key);
redaction::Action read_action(const Node& node);

/// Of a tool or a credential.
std::string_view read_name(const Node& node);
/// Names of tools, in which `*` stands for any text.
std::vector<std::string> read_tool_globs(const Node& node);
/// One of Context::tools, or a name that an included file may define.
std::string read_tool_name(const Node& node, const Context& context);
std::string read_variable_name(const Node& node);

/// Resolved against the policy's directory; ~/ is the home directory.
std::string read_file_path(const Node& node, const Context& context);
SecretRef read_secret_ref(const Node& node, std::string_view place, const Context& context);

}  // namespace penstock::policy::loader
