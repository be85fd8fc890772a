#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "policy/load/load.hpp"
#include "proxy/admin/client.hpp"
#include "proxy/cli/admin/reply.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {
namespace {

using boost::json::object;

Result<std::string> request_body(const policy::Policy& policy, const Options& options) {
  const auto tool = policy.choose_tool(options.tool);
  if (!tool) return tool.error();
  object labels;
  for (std::string_view label : options.grant.labels) {
    if (label.find('=') == std::string_view::npos) return Error{Reason::bad_request, "write a label as NAME=VALUE"};
    const std::string_view name = take_until(label, '=');
    labels[name] = label;
  }
  object body{{"tool", (*tool)->name}, {"labels", labels}};
  if (options.grant.ttl) body["ttl"] = *options.grant.ttl;
  if (options.grant.source) body["source"] = *options.grant.source;
  return boost::json::serialize(body);
}

void print_created(const object& grant) {
  for (const std::string_view name : {"id", "token", "proxy_url", "expires_at"}) {
    if (const auto value = string_member(grant, name)) fmt::print("{:<11} {}\n", name, printable(*value));
  }
}

void print_list(const object& reply) {
  constexpr std::string_view row = "{:<16}  {:<16}  {:<24}  {:<15}  {}\n";
  fmt::print(row, "ID", "TOOL", "EXPIRES", "SOURCE", "LABELS");
  for (const boost::json::value& each : reply.at("grants").as_array()) {
    const object& grant = each.as_object();
    const auto cell = [&](std::string_view name) { return printable(string_member(grant, name).value_or("-")); };
    fmt::print(row, cell("id"), cell("tool"), cell("expires_at"), cell("source"),
               printable(boost::json::serialize(grant.at("labels"))));
  }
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

Exit grant_revoke(const Options& options) {
  const auto policy = policy::load_chosen(options.policy, policy::this_machine());
  if (!policy) return fail(policy.error().message);
  const auto reply = server::call_admin(*policy, "DELETE", "/v1/grants/" + percent_encode(options.grant.id));
  if (!reply && reply.error().status != 404) return fail(reply.error().message);
  if (options.json) print_json({{"revoked", reply.has_value()}});
  if (reply) return Exit::yes;
  fail(reply.error().message);
  return Exit::no;
}

}  // namespace penstock::cli
