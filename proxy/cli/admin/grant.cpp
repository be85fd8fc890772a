#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "policy/load/amend/extra_rules.hpp"
#include "policy/load/load.hpp"
#include "proxy/admin/client.hpp"
#include "proxy/audit/read/table.hpp"
#include "proxy/cli/admin/live_runs.hpp"
#include "proxy/cli/admin/reply.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/runs/run_record.hpp"

namespace penstock::cli {
namespace {

using boost::json::object;

boost::json::value as_json(const policy::loader::Node& node) {
  if (node.is_null()) return nullptr;
  if (node.is_scalar()) return boost::json::string(node.text);
  boost::json::array items;
  for (const policy::loader::Node* item : node.items) items.push_back(as_json(*item));
  if (node.is_list()) return items;
  object members;
  for (const auto& [key, value] : node.entries) members[key->text] = as_json(*value);
  return members;
}

/// Rules or limits, as they were typed.
Status add_typed(object& body, std::string_view key, const std::vector<std::string>& texts) {
  if (texts.empty()) return {};
  boost::json::array& list = body[key].emplace_array();
  try {
    for (const std::string& text : texts) list.push_back(as_json(policy::TypedRule(text).node()));
  } catch (const policy::loader::Mistake& mistake) {
    return Error{Reason::bad_request, fmt::format("in the grant's `{}`: {}", key, mistake.message)};
  }
  return {};
}

Result<std::string> request_body(const policy::Policy& policy, const Options& options) {
  // The proxy judges a tool that is named. It may have one from a team's file that is broken now.
  const auto usual = policy.choose_tool(std::nullopt);
  if (!options.tool && !usual) return usual.error();
  object labels;
  for (std::string_view label : options.grant.labels) {
    if (label.find('=') == std::string_view::npos) return Error{Reason::bad_request, "write a label as NAME=VALUE"};
    const std::string_view name = take_until(label, '=');
    labels[name] = label;
  }
  object body{{"tool", options.tool ? *options.tool : (*usual)->name}, {"labels", labels}};
  if (options.grant.ttl) body["ttl"] = *options.grant.ttl;
  if (options.grant.source) body["source"] = *options.grant.source;
  Status added = add_typed(body, "allow", options.grant.allow);
  if (added) added = add_typed(body, "deny", options.grant.deny);
  if (added) added = add_typed(body, "limits", options.grant.limits);
  if (!added) return added.error();
  return boost::json::serialize(body);
}

void print_created(const object& grant) {
  if (const auto warning = string_member(grant, "warning")) warn(printable(*warning));
  for (const std::string_view name : {"id", "token", "proxy_url", "expires_at"}) {
    if (const auto value = string_member(grant, name)) fmt::print("{:<11} {}\n", name, printable(*value));
  }
}

bool is_frozen(const object& grant) { return grant.contains("frozen") && grant.at("frozen") == true; }

void print_state(const object& grant) {
  fmt::print("grant {} is {}", printable(string_member(grant, "id").value_or("")),
             is_frozen(grant) ? "frozen" : "live");
  if (const auto end = string_member(grant, "expires_at")) fmt::print(", and ends at {}", printable(*end));
  fmt::print("\n");
}

/// The grant may be that of one of the user's runs.
Result<std::string> send_amendment(const Options& options, const object& amendment) {
  const std::string path = "/v1/grants/" + percent_encode(options.grant.id);
  const Result<std::string> state = state_directory();
  for (const sandbox::RunInfo& run : state ? sandbox::list_runs(*state) : std::vector<sandbox::RunInfo>()) {
    if (run.is_live && run.grant == options.grant.id) return call_run(run.id, "PATCH", path, to_json(amendment));
  }
  const auto policy = policy::load_chosen(options.policy);
  if (!policy) return policy.error();
  return server::call_admin(*policy, "PATCH", path, to_json(amendment));
}

Exit amend(const Options& options, const object& amendment) {
  const Result<std::string> reply = send_amendment(options, amendment);
  const Exit shown = show_reply(options, reply, print_state);
  return !reply && reply.error().status == 404 ? Exit::no : shown;
}

std::string state_of(const object& grant) {
  const bool is_narrowed = grant.contains("allow") || grant.contains("deny") || grant.contains("limits");
  return std::string(is_frozen(grant) ? "frozen" : "live") + (is_narrowed ? ",narrowed" : "");
}

void print_list(const object& reply) {
  reports::Table table({{"ID"}, {"TOOL"}, {"EXPIRES"}, {"SOURCE"}, {"STATE"}, {"LABELS"}});
  for (const boost::json::value& each : reply.at("grants").as_array()) {
    const object& grant = each.as_object();
    const auto cell = [&](std::string_view name) { return std::string(string_member(grant, name).value_or("")); };
    table.add({cell("id"), cell("tool"), cell("expires_at"), cell("source"), state_of(grant),
               boost::json::serialize(grant.at("labels"))});
  }
  fmt::print("{}", table.take());
}

}  // namespace

Exit grant_create(const Options& options) {
  const auto policy = policy::load_chosen(options.policy, policy::this_machine());
  if (!policy) return fail(policy.error().message);
  const Result<std::string> body = request_body(*policy, options);
  if (!body) return fail(body.error().message);
  return show_reply(options, server::call_admin(*policy, "POST", "/v1/grants", *body), print_created);
}

Exit grant_list(const Options& options) {
  const auto policy = policy::load_chosen(options.policy, policy::this_machine());
  if (!policy) return fail(policy.error().message);
  return show_reply(options, server::call_admin(*policy, "GET", "/v1/grants"), print_list);
}

Exit grant_extend(const Options& options) { return amend(options, {{"ttl", options.grant.ttl.value_or("")}}); }
Exit grant_freeze(const Options& options) { return amend(options, {{"frozen", true}}); }
Exit grant_thaw(const Options& options) { return amend(options, {{"frozen", false}}); }

Exit grant_revoke(const Options& options) {
  const auto policy = policy::load_chosen(options.policy, policy::this_machine());
  if (!policy) return fail(policy.error().message);
  const auto reply = server::call_admin(*policy, "DELETE", "/v1/grants/" + percent_encode(options.grant.id));
  if (!reply && reply.error().status != 404) return fail(reply.error().message);
  if (options.json) print_json({{"revoked", reply.has_value()}});
  if (reply && !options.json) fmt::print("grant {} is revoked\n", printable(options.grant.id));
  if (reply) return Exit::yes;
  fail(reply.error().message);
  return Exit::no;
}

}  // namespace penstock::cli
