
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "policy/base/text.hpp"
#include "policy/load/amend/extra_rules.hpp"
#include "policy/load/load.hpp"
#include "proxy/admin/client.hpp"
#include "proxy/cli/admin/live_runs.hpp"
#include "proxy/cli/admin/reply.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"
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
  if (rule.contains("saved_to"))
    fmt::print("saved it in {}, for every client of tool '{}'\n", text("saved_to"), text("tool"));
  if (rule.contains("warning")) warn(text("warning"));
}

Exit save_only(const Options& options, const policy::Policy& policy) {
  const auto tool = policy.choose_tool(options.tool);
  if (!tool) return fail(tool.error().message);
  const std::string rule = rule_of(options);
  const auto read = policy::read_live_rule(rule, "RULE", **tool, policy, policy::this_machine());
  if (!read) return fail(read.error().message);
  const Result<std::string> path = server::PolicyFile(policy.file, system_clock()).save_rule((*tool)->name, rule);
  if (!path) return fail(path.error().message);
  object added{{"rule", as_json_text(rule)}, {"tool", (*tool)->name}, {"saved_to", as_json_text(*path)}};
  if (const std::string caveat = policy::caveat_for(**tool, *read); !caveat.empty()) added["warning"] = caveat;
  options.json ? print_json(added) : print_added(added);
  return Exit::yes;
}

}  // namespace

Exit allow(const Options& options) {
  const AllowOptions& wanted = options.allow;
  if (!wanted.grant) {
    const Result<std::optional<std::string>> run = choose_run(options.live_run, options.policy);
    if (!run) return fail(run.error().message);
    if (*run) return show_reply(options, call_run(**run, "POST", "/v1/rules", request_body(options)), print_added);
  }
  const Result<policy::Policy> policy = policy::load_chosen(options.policy);
  if (!policy) return fail(policy.error().message);
  if (wanted.grant || (options.tool && policy->server.admin)) {
    const Result<std::string> reply = server::call_admin(*policy, "POST", "/v1/rules", request_body(options));
    const bool is_down = !reply && reply.error().reason == Reason::connect_failed;
    if (!is_down || wanted.grant || !wanted.save) return show_reply(options, reply, print_added);
  }
  if (wanted.save) return save_only(options, *policy);
  return fail(std::string(options.policy ? "no run is live with that policy" : "no run is live") +
              "; for `serve`, give --grant ID or --tool NAME, and for later runs, --save");
}

}  // namespace penstock::cli
