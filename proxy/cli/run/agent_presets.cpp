#include "proxy/cli/run/agent_presets.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "proxy/os/file.hpp"

namespace penstock::cli {
namespace {

using Format = policy::LoginSource::Format;

constexpr Agent claude{.program = "claude",
                       .home_variable = "CLAUDE_CONFIG_DIR",
                       .is_directory_named = true,
                       .directory = ".claude",
                       .login_file = ".credentials.json",
                       .login = Format::claude_code,
                       .how_to_sign_in = "claude auth login"};
constexpr Agent codex{.program = "codex",
                      .home_variable = "CODEX_HOME",
                      .is_directory_named = true,
                      .directory = ".codex",
                      .login_file = "auth.json",
                      .login = Format::codex,
                      .how_to_sign_in = "codex login"};
constexpr Agent gemini{.program = "gemini",
                       .home_variable = "GEMINI_CLI_HOME",
                       .is_directory_named = false,
                       .directory = ".gemini",
                       .login_file = "oauth_creds.json",
                       .login = Format::gemini_cli,
                       .how_to_sign_in = "gemini"};

constexpr KeyVariable anthropic_keys[] = {{"ANTHROPIC_API_KEY", "x-api-key"}, {"CLAUDE_CODE_OAUTH_TOKEN"}};
constexpr KeyVariable openai_keys[] = {{"OPENAI_API_KEY"}, {"CODEX_API_KEY"}};
constexpr KeyVariable codex_keys[] = {{"CODEX_API_KEY"}, {"OPENAI_API_KEY"}};
constexpr KeyVariable gemini_keys[] = {{"GEMINI_API_KEY", "x-goog-api-key"}, {"GOOGLE_API_KEY", "x-goog-api-key"}};

constexpr AgentPreset presets[] = {
    {"anthropic", claude, false, anthropic_keys}, {"claude-code", claude, true, anthropic_keys},
    {"openai", codex, false, openai_keys},        {"codex", codex, true, codex_keys},
    {"gemini", gemini, false, gemini_keys},       {"gemini-cli", gemini, true, gemini_keys}};

std::string home_of(const Agent& agent, const policy::Machine& machine) {
  for (const std::string_view variable : {agent.home_variable, std::string_view("HOME")}) {
    if (std::string path = machine.path_variable(variable); !path.empty()) return path;
  }
  return account_home();
}

}  // namespace

std::string Agent::login_path(const policy::Machine& machine) const {
  const bool is_named = is_directory_named && !machine.path_variable(home_variable).empty();
  const std::string home = home_of(*this, machine);
  return is_named ? fmt::format("{}/{}", home, login_file) : fmt::format("{}/{}/{}", home, directory, login_file);
}

policy::LoginSource Agent::saved_key(const policy::Machine& machine) const {
  if (login == Format::codex) return {Format::codex_key, login_path(machine)};
  return {Format::claude_code_key, home_of(*this, machine) + "/.claude.json"};
}

const AgentPreset* find_agent_preset(std::string_view name) {
  const AgentPreset* found = std::ranges::find(presets, name, &AgentPreset::name);
  return found == std::end(presets) ? nullptr : found;
}

const AgentPreset* preset_of_program(std::string_view program) {
  program.remove_prefix(program.rfind('/') + 1);
  const AgentPreset* found = std::ranges::find_if(
      presets, [&](const AgentPreset& preset) { return preset.is_agents_own && preset.agent.program == program; });
  return found == std::end(presets) ? nullptr : found;
}

}  // namespace penstock::cli
