#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "certs/trust.hpp"
#include "proxy/cli/doctor/checks.hpp"
#include "proxy/cli/doctor/trial_directory.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/programs/attribution.hpp"
#include "proxy/sandbox/programs/landlock.hpp"
#include "proxy/sandbox/requirements/trials.hpp"
#include "proxy/sandbox/run_policy.hpp"

namespace penstock::cli {
namespace {

using Level = Finding::Level;

Finding tried(std::string name, const Status& outcome, std::string gives, std::string fix,
              Level level = Level::missing) {
  if (outcome) return {std::move(name), std::move(gives)};
  return Finding::of(std::move(name), outcome.error(), std::move(fix), level);
}

Finding check_overlay() {
  const TrialDirectory layer(state_directory());
  return tried("overlayfs", sandbox::try_overlay(layer.path() ? *layer.path() : ""), "the home can be copy-on-write",
               "as root, run `modprobe overlay`; until then, the home's files are read-only", Level::warning);
}

Finding check_landlock() {
  if (sandbox::has_signal_scope()) return {"Landlock", "the command cannot signal penstock"};
  return {"Landlock", "it cannot block signals here, so a command that a script starts can kill penstock",
          Level::warning, "use Linux 6.12 or later, with landlock in /sys/kernel/security/lsm"};
}

void check_kernel(bool has_programs, Findings& findings) {
  const std::string sandboxed = "run penstock outside the container or sandbox that refuses this";
  findings.push_back(tried("user namespaces", sandbox::try_namespaces(), "this user can make them", sandboxed));
  // The rest is tried inside one.
  if (findings.back().level != Level::ok) return;
  findings.insert(
      findings.end(),
      {tried("netfilter", sandbox::try_network(), "the command's traffic can be redirected to the proxy", sandboxed),
       tried("mounts", sandbox::try_mounts(), "the command can have its own root and /proc", sandboxed),
       check_overlay(),
       tried("seccomp", sandbox::try_system_call_filter(), "system calls can be filtered",
             "use a kernel that has CONFIG_SECCOMP_FILTER"),
       check_landlock(),
       tried("tools by program", sandbox::check_tools_can_be_kept_apart(),
             "the programs of one run can have different rules",
             "provide what is missing, or remove `match.program`; until then, install scripts can use an agent's key",
             has_programs ? Level::missing : Level::warning)});
}

Finding check_bundle() {
  for (const char* path : certs::system_bundle_paths) {
    if (!real_path(path).empty()) return {"CA bundle", path};
  }
  return {"CA bundle", "the system has none, so the command cannot be made to trust the proxy's CA", Level::missing,
          "install the package ca-certificates"};
}

/// The policy as a run with no options has it. If that would need `--tool`, all tools are kept.
policy::Policy narrowed(policy::Policy policy) {
  const auto own = policy.choose_tool(std::nullopt);
  std::vector<policy::Tool> tools;
  std::ranges::copy_if(policy.tools, std::back_inserter(tools),
                       [&](const policy::Tool& tool) { return !own || &tool == *own || policy::has_programs(tool); });
  if (!tools.empty()) sandbox::narrow(policy, std::move(tools));
  return policy;
}

}  // namespace

Findings check_run(const LoadedPolicy& policy) {
  Findings findings;
  check_kernel(policy && std::ranges::any_of(policy->tools, policy::has_programs), findings);
  findings.push_back(check_bundle());
  findings.push_back(check_state_directory(policy && policy->audit.path ? Level::warning : Level::missing));
  if (policy) {
    check_audit_log(*policy, findings);
    check_secrets(narrowed(*policy), findings);
  }
  return findings;
}

}  // namespace penstock::cli
