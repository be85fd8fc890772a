#include <algorithm>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "policy/load/load.hpp"
#include "proxy/admin/client.hpp"
#include "proxy/admin/run_sockets.hpp"
#include "proxy/audit/read/views.hpp"
#include "proxy/cli/admin/approval_view.hpp"
#include "proxy/cli/admin/reply.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {
namespace {

using boost::json::object;

constexpr std::size_t shortest_id = 8;
// A run that was suspended with its command does not answer.
constexpr std::chrono::seconds patience_with_a_run{5};

struct Waiting {
  policy::Admin api;
  object approval;

  std::string id() const { return std::string(string_member(approval, "id").value_or("")); }
  std::string path() const { return "/v1/approvals/" + percent_encode(id()); }
};

/// What waits in the policy's `serve` and in each of this user's runs.
class Inbox {
 public:
  /// Fails only if nothing answers and something should have.
  Status gather(const Options& options);
  const std::vector<Waiting>& waiting() const { return waiting_; }
  /// Fails with the status 404 if there is none.
  Result<const Waiting*> find(std::string_view id) const;

 private:
  Status add(const policy::Admin& api, const Result<std::string>& reply);

  std::optional<server::RunSockets> runs_;
  std::vector<Waiting> waiting_;
  bool has_answer_ = false;
};

Status Inbox::add(const policy::Admin& api, const Result<std::string>& reply) {
  if (!reply) return reply.error();
  const std::optional<object> parsed = parse_json_object(*reply);
  if (!parsed || !parsed->contains("approvals")) return Error{Reason::bad_request, "the admin API sent no approvals"};
  for (const boost::json::value& each : parsed->at("approvals").as_array()) waiting_.push_back({api, each.as_object()});
  if (parsed->contains("partial")) warn("the store is down, so what waits on other replicas is left out");
  has_answer_ = true;
  return {};
}

Status Inbox::gather(const Options& options) {
  Result<server::RunSockets> runs = server::RunSockets::open(server::RunSockets::IfMissing::find_none);
  if (!runs) return runs.error();
  std::vector<Error> failures;
  for (const std::string& socket : runs_.emplace(std::move(*runs)).live()) {
    const policy::Admin api{.socket = socket};
    const Status added = add(api, server::call_admin(api, "GET", "/v1/approvals", "", patience_with_a_run));
    if (added || added.error().reason == Reason::connect_failed) continue;  // It has just ended.
    failures.push_back({added.error().reason, "a `penstock run` could not be asked: " + added.error().message});
  }
  if (const auto policy = policy::load_chosen(options.policy); !policy) {
    failures.push_back(policy.error());
  } else if (policy->server.admin) {
    const Status added = add(*policy->server.admin, server::call_admin(*policy, "GET", "/v1/approvals"));
    if (!added) failures.push_back(added.error());
  } else if (!has_answer_ && failures.empty()) {
    warn(fmt::format("no `penstock run` of yours is live, and {} has no `server.admin`", policy->file));
  }
  if (!has_answer_ && !failures.empty()) return failures.front();
  for (const Error& failure : failures) warn(failure.message);
  std::ranges::sort(waiting_, {}, [](const Waiting& each) { return string_member(each.approval, "created_at"); });
  return {};
}

Result<const Waiting*> Inbox::find(std::string_view id) const {
  const auto has_id = [&](const Waiting& each) { return each.id().starts_with(id); };
  const auto count = std::ranges::count_if(waiting_, has_id);
  if (count == 0) {
    return Error{Reason::bad_request, "no request with this id waits; it may have been decided, withdrawn or timed out",
                 404};
  }
  if (id.size() < shortest_id || count > 1) {
    return Error{Reason::bad_request, fmt::format("give more of the id: {} characters at least", shortest_id)};
  }
  return &*std::ranges::find_if(waiting_, has_id);
}

/// Calls the route of the request that the options name, and prints the reply.
Exit call(const Options& options, std::string_view method, std::string_view body, void (*print)(const object&)) {
  Inbox inbox;
  if (Status gathered = inbox.gather(options); !gathered) return fail(gathered.error().message);
  const Result<const Waiting*> found = inbox.find(options.approvals.id);
  const Result<std::string> reply =
      found ? server::call_admin((*found)->api, method, (*found)->path(), body) : found.error();
  const Exit shown = show_reply(options, reply, print);
  return !reply && reply.error().status == 404 ? Exit::no : shown;
}

Exit decide(const Options& options, std::string_view decision) {
  object body{{"decision", decision}};
  if (options.approvals.name) body["name"] = *options.approvals.name;
  if (options.approvals.message) body["message"] = *options.approvals.message;
  if (options.approvals.scope) body["scope"] = *options.approvals.scope;
  if (options.approvals.width) body["width"] = *options.approvals.width;
  return call(options, "POST", boost::json::serialize(body), [](const object& reply) {
    fmt::print("{} {}\n", string_member(reply, "decision") == "approve" ? "approved" : "denied",
               printable(string_member(reply, "id").value_or("")));
    if (const auto rule = string_member(reply, "rule")) {
      fmt::print("allowed {} ({})\n", printable(*rule), printable(string_member(reply, "scope").value_or("")));
    }
    if (const auto path = string_member(reply, "saved_to"))
      fmt::print("saved it in {}, for every client of the tool\n", printable(*path));
  });
}

}  // namespace

Exit approvals_list(const Options& options) {
  Inbox inbox;
  if (Status gathered = inbox.gather(options); !gathered) return fail(gathered.error().message);
  if (options.json) {
    boost::json::array all;
    for (const Waiting& each : inbox.waiting()) all.emplace_back(each.approval);
    fmt::print("{{\"approvals\":{}}}\n", reports::ascii_json(boost::json::serialize(all)));
    return Exit::yes;
  }
  if (inbox.waiting().empty()) fmt::print("No request waits for approval.\n");
  for (const Waiting& each : inbox.waiting()) {
    if (&each != &inbox.waiting().front()) fmt::print("\n");
    print_approval(each.approval);
  }
  return Exit::yes;
}

Exit approvals_show(const Options& options) { return call(options, "GET", "", print_approval); }

Exit approvals_approve(const Options& options) { return decide(options, "approve"); }

Exit approvals_deny(const Options& options) { return decide(options, "deny"); }

}  // namespace penstock::cli
