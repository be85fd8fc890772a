#pragma once

#include <span>
#include <string>
#include <string_view>

#include "policy/load/machine.hpp"
#include "policy/rules/credentials/credential_sources.hpp"

// Where the presets of models and agents find a credential, and how their clients look for one.
namespace penstock::cli {

struct KeyVariable {
  std::string_view name;
  std::string_view header;  // Empty: a bearer token.
};

struct Agent {
  std::string_view program;
  std::string_view home_variable;  // Stands in for $HOME, or with `is_directory_named` for `directory`.
  bool is_directory_named;
  std::string_view directory;
  std::string_view login_file;
  policy::LoginSource::Format login;
  std::string_view how_to_sign_in;

  std::string login_path(const policy::Machine& machine) const;
  /// Where Claude Code or Codex keeps an API key that it was given.
  policy::LoginSource saved_key(const policy::Machine& machine) const;
};

struct AgentPreset {
  std::string_view name;
  const Agent& agent;  // For a model's preset, its vendor's.
  bool is_agents_own;
  std::span<const KeyVariable> variables;  // The first that is set wins. A saved key travels as the first does.
};

/// Null for any other preset.
const AgentPreset* find_agent_preset(std::string_view name);
/// By the last name of the command's program. Null unless that is an agent's.
const AgentPreset* preset_of_program(std::string_view program);

}  // namespace penstock::cli
