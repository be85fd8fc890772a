#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "policy/base/text.hpp"
#include "policy/load/amend/extra_rules.hpp"
#include "policy/load/load.hpp"
#include "proxy/admin/client.hpp"
#include "proxy/admin/run_sockets.hpp"
#include "proxy/cli/admin/reply.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/runs/run_record.hpp"
#include "proxy/server/settings/policy_file.hpp"

namespace penstock::cli {
namespace {

using boost::json::object;

std::string rule_of(const Options& options) { return fmt::format("{}", fmt::join(options.allow.words, " ")); }

std::string request_body(const Options& options) {
  const AllowOptions& wanted = options.allow;
  object body{{"rule", as_json_text(rule_of(options))}, {"save", wanted.save}};
  for (const auto& [key, value] : {std::pair("tool", options.tool), {"grant", wanted.grant}, {"ttl", wanted.ttl}}) {
    if (value) body[key] = as_json_text(*value);
  }
  return to_json(body);
}

void print_added(const object& rule) {
  const auto text = [&](std::string_view name) { return printable(string_member(rule, name).value_or("")); };
  fmt::print("allowed {} for {}{}\n", text("rule"),
             rule.contains("grant") ? "grant " + text("grant") : fmt::format("tool '{}'", text("tool")),
             rule.contains("expires_at") ? " until " + text("expires_at") : "");
  if (rule.contains("saved_to")) fmt::print("saved it in {}\n", text("saved_to"));
}

/// Unset if no run is live, and none was named.
Result<std::optional<std::string>> choose_run(const std::optional<std::string>& named) {
  const Result<std::string> state = state_directory();
  std::vector<sandbox::RunInfo> runs = state ? sandbox::list_runs(*state) : std::vector<sandbox::RunInfo>();
  std::erase_if(runs, [&](const sandbox::RunInfo& run) {
    return !run.is_live || (named && (named->empty() || !run.id.starts_with(*named)));
  });
  if (runs.size() == 1) return std::optional(runs.front().id);
  if (runs.empty() && !named) return std::optional<std::string>();
  if (runs.empty()) return Error{Reason::bad_request, "no live run has this id; `penstock runs` lists them"};
  std::string message = fmt::format("{} runs are live; choose one with --run ID:", runs.size());
  for (const sandbox::RunInfo& run : runs) {
    message += fmt::format("\n  {}  {} in {}", run.id, printable(run.program), printable(run.directory));
  }
  return Error{Reason::bad_request, message};
}

Exit allow_in_run(const Options& options, const std::string& run) {
  const auto sockets = server::RunSockets::open(server::RunSockets::IfMissing::find_none);
  if (!sockets) return fail(sockets.error().message);
  const Result<std::string> reply =
      server::call_admin(sockets->api_of(run), "POST", "/v1/rules", request_body(options));
  if (!reply && reply.error().status == 0)
    return fail("the run does not answer: it is starting, has ended, or is suspended");
  return show_reply(options, reply, print_added);
}

Exit save_only(const Options& options, const policy::Policy& policy) {
  const auto tool = policy.choose_tool(options.tool);
  if (!tool) return fail(tool.error().message);
  const std::string rule = rule_of(options);
  if (const auto read = policy::read_live_rule(rule, "RULE", **tool, policy, policy::this_machine()); !read) {
    return fail(read.error().message);
  }
  const Result<std::string> path = server::PolicyFile(policy.file, system_clock()).save_rule((*tool)->name, rule);
  if (!path) return fail(path.error().message);
  const object added{{"rule", as_json_text(rule)}, {"tool", (*tool)->name}, {"saved_to", as_json_text(*path)}};
  options.json ? print_json(added) : print_added(added);
  return Exit::yes;
}

}  // namespace

Exit allow(const Options& options) {
  const AllowOptions& wanted = options.allow;
  const bool names_serve = wanted.grant || (options.policy && options.tool);
  if (wanted.run || !names_serve) {
    const Result<std::optional<std::string>> run = choose_run(wanted.run);
    if (!run) return fail(run.error().message);
    if (*run) return allow_in_run(options, **run);
  }
  const Result<policy::Policy> policy = policy::load_chosen(options.policy);
  if (!policy) return fail(policy.error().message);
  if (wanted.grant || (options.tool && policy->server.admin)) {
    const Result<std::string> reply = server::call_admin(*policy, "POST", "/v1/rules", request_body(options));
    const bool is_down = !reply && reply.error().reason == Reason::connect_failed;
    if (!is_down || wanted.grant || !wanted.save) return show_reply(options, reply, print_added);
  }
  if (wanted.save) return save_only(options, *policy);
  return fail("no run is live; for `serve`, give --grant ID or --tool NAME, and for later runs, --save");
}

}  // namespace penstock::cli
