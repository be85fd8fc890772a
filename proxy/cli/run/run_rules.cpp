#include "proxy/cli/run/run_rules.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <sys/stat.h>

#include "policy/load/amend/extra_rules.hpp"
#include "policy/load/chosen_file.hpp"
#include "policy/load/load.hpp"
#include "policy/load/starter.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/cli/run/agent_presets.hpp"
#include "proxy/cli/run/learning.hpp"
#include "proxy/sandbox/files/policy_files.hpp"
#include "proxy/sandbox/programs/attribution.hpp"
#include "proxy/sandbox/project/env_secrets.hpp"
#include "proxy/sandbox/run_policy.hpp"

namespace penstock::cli {
namespace {

/// The agent's tool without its key, and without any other credential.
policy::Tool packages_tool_for(const policy::Tool& agent, const policy::Machine& machine) {
  policy::Tool tool{.name = std::string(policy::packages_tool_name),
                    .matches = {{.programs = policy::package_managers(machine)}}};
  std::ranges::copy_if(agent.allow, std::back_inserter(tool.allow), [](const policy::Rule& rule) {
    return find_agent_preset(rule.preset) == nullptr && !rule.credential;
  });
  policy::prepare(tool);
  return tool;
}

ino_t inode_of(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

/// All that decides how a process comes to be each tool.
auto ways_into(const std::vector<policy::Tool>& tools) {
  std::set<std::tuple<std::string, std::vector<std::string>, std::vector<std::string>>> ways;
  for (const policy::Tool& tool : tools) {
    for (const policy::Match& match : tool.matches) {
      if (!match.programs.empty()) ways.emplace(tool.name, match.programs, match.under);
    }
  }
  return ways;
}

}  // namespace

RunRules::RunRules(const Options& options, const policy::Machine& machine, OwnCredentials& own)
    : wanted_(options.run),
      machine_(machine),
      own_(own),
      path_(policy::chosen_file(options.policy, machine)),
      file_(path_.value_or(std::string(policy::built_in_file)), system_clock(),
            server::PolicyFile::TeamSecrets::unread),
      tool_name_(options.tool) {}

Result<RunRules::Chosen> RunRules::choose(Result<policy::Policy> loaded) {
  if (!loaded) return loaded.error();
  // The run's own team must not be given older rules than a person sees in its file.
  for (const policy::Include& include : loaded->includes) {
    if (!include.problem.empty() && (!tool_name_ || include.owns(*tool_name_)))
      return Error{Reason::bad_configuration, include.problem};
  }
  const auto named = loaded->choose_tool(tool_name_);
  if (!named) return named.error();
  if (!tool_name_ && policy::has_programs(**named) && (*named)->name != policy::default_tool_name) {
    return Error{Reason::unknown_tool, fmt::format("the policy's only tool, '{}', is for the programs that it lists; "
                                                   "add `default: {{}}` to `tools` for all others",
                                                   (*named)->name)};
  }
  policy::Tool tool = **named;
  tool_name_ = tool.name;
  Status done;
  if (!wanted_.allow.empty() || !wanted_.presets.empty()) {
    if (!path_) tool.allow.clear();
    done = policy::add_rules(tool, wanted_.allow, wanted_.presets, *loaded, machine_);
  }
  if (done && !path_) done = add_agent_preset(tool, *loaded);
  const std::size_t written_limits = tool.limits.size();
  if (done) done = policy::add_limits(tool, wanted_.limits);
  const std::vector given_limits(tool.limits.begin() + static_cast<std::ptrdiff_t>(written_limits), tool.limits.end());
  std::vector<policy::Tool> tools{std::move(tool)};
  if (done) done = add_other_tools(tools, *loaded);
  for (policy::Tool& each : tools) {
    if (&each != &tools.front()) {
      each.limits.insert(each.limits.end(), given_limits.begin(), given_limits.end());
      policy::prepare(each);
    }
    if (wanted_.ask) each.ask = each.enforce = true;
    if (wanted_.learn) open_for_learning(each);
    if (done) done = own_.bring(*loaded, each);
  }
  if (!done) return done.error();
  return Chosen{std::move(*loaded), std::move(tools)};
}

Status RunRules::add_other_tools(std::vector<policy::Tool>& tools, const policy::Policy& policy) const {
  std::ranges::copy_if(policy.tools, std::back_inserter(tools), [this](const policy::Tool& tool) {
    return policy::has_programs(tool) && tool.name != tool_name_;
  });
  const bool is_first_load = outlines_.empty();
  if (!is_first_load || (tools.size() == 1 && agent_preset_.empty())) return {};
  Status possible = sandbox::check_tools_can_be_kept_apart();
  if (path_) return possible;
  if (possible) {
    tools.push_back(packages_tool_for(tools.front(), machine_));
  } else {
    warn("install scripts can use the agent's key, since " + possible.error().message);
  }
  return {};
}

Status RunRules::add_agent_preset(policy::Tool& tool, const policy::Policy& policy) {
  const AgentPreset* preset = preset_of_program(wanted_.command.front());
  if (preset == nullptr) return {};
  agent_preset_ = preset->name;
  if (std::ranges::count(tool.allow, preset->name, &policy::Rule::preset) != 0) return {};
  tell(fmt::format("added the {} preset, since the command is {} and there is no policy file", preset->name,
                   preset->agent.program));
  return policy::add_rules(tool, {fmt::format("{{preset: {0}, name: {0}}}", preset->name)}, {}, policy, machine_);
}

Result<RunRules::Chosen> RunRules::load_first() {
  Result<Chosen> chosen = choose(path_ ? file_.load_first() : policy::load_chosen(path_, machine_));
  if (!chosen || !path_) return chosen;
  files_ = {*path_};
  for (const policy::Include& include : chosen->policy.includes) files_.push_back(include.path);
  return chosen;
}

void RunRules::note_view(const sandbox::View& view) {
  const auto is_exposed = [&](const std::string& path) {
    return view.enclosing(path).second.access == sandbox::Access::writable;
  };
  for (const std::string& file : files_) {
    const sandbox::ResolvedPath resolved = sandbox::resolve(file);
    if (is_exposed(resolved.path) ||
        std::ranges::any_of(resolved.links, is_exposed, &sandbox::ResolvedPath::Link::path)) {
      exposed_[file] = inode_of(file);
    }
  }
}

bool RunRules::is_suspect() {
  const auto is_replaced = [](const auto& file) { return inode_of(file.first) != file.second; };
  was_replaced_ = was_replaced_ || std::ranges::any_of(exposed_, is_replaced);
  return was_replaced_;
}

policy::Policy RunRules::enforce_first(Chosen chosen, std::string log) {
  guarded_ = sandbox::guarded_by(chosen.policy);
  for (const policy::Tool& tool : chosen.tools) {
    outlines_.push_back({.name = tool.name, .matches = tool.matches, .env = tool.env, .files = tool.files});
  }
  log_ = std::move(log);
  // Read once: from now on the command could fill these files with whatever it wants masked.
  project_secrets_ = sandbox::env_file_secrets(machine_);
  return enforce(std::move(chosen));
}

policy::Policy RunRules::enforce(Chosen chosen) const {
  policy::Policy policy = std::move(chosen.policy);
  sandbox::narrow(policy, std::move(chosen.tools));
  redaction::DetectorChoice choice =
      policy.redaction.detectors ? *policy.redaction.detectors : redaction::DetectorChoice();
  if (choice.credentials) choice.values = project_secrets_;
  policy.redaction.detectors = std::make_shared<const redaction::DetectorChoice>(std::move(choice));
  policy.audit.path = log_;
  policy.audit.max_size.reset();  // The command could read and write a file that is made from now on.
  return policy;
}

Status RunRules::check_is_arranged(const Chosen& chosen) const {
  const auto refuse = [&](const std::string& why) {
    return Error{Reason::bad_configuration,
                 fmt::format("{}: {}; start the run again, or undo that change", *path_, why)};
  };
  if (ways_into(chosen.tools) != ways_into(outlines_))
    return refuse("`match.program` cannot change while the command runs");
  if (chosen.tools.front().files != outlines_.front().files)
    return refuse("`files` cannot change while the command runs");
  for (const policy::Tool& tool : chosen.tools) {
    const auto before = std::ranges::find(outlines_, tool.name, &policy::Tool::name);
    if (tool.env != before->env) return refuse("`env` cannot change while the command runs");
  }
  for (const std::string& each : sandbox::guarded_by(chosen.policy)) {
    if (!guarded_.contains(each))
      return refuse("the policy now names " + each + ", which was not kept from the command when it started");
  }
  return {};
}

Result<policy::Policy> RunRules::load_again() {
  Result<Chosen> chosen = choose(file_.load());
  if (!chosen) return chosen.error();
  if (Status arranged = check_is_arranged(*chosen); !arranged) return arranged.error();
  return enforce(std::move(*chosen));
}

}  // namespace penstock::cli
