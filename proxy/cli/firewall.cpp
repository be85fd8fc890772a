#include "proxy/firewall/firewall.hpp"

#include <limits>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/load/load.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {
namespace {

namespace firewall = firewall;

struct Plan {
  policy::Policy policy;
  firewall::Ruleset rules;
};

firewall::Backend backend_of(const Options& options) {
  if (options.firewall.backend.empty()) return firewall::default_backend();
  return options.firewall.backend == "iptables" ? firewall::Backend::iptables : firewall::Backend::nftables;
}

std::string_view backend_name(const Options& options) {
  return backend_of(options) == firewall::Backend::iptables ? "iptables" : "nftables";
}

Result<firewall::Ruleset> rules_for(const policy::Policy& policy, const FirewallOptions& options) {
  if (options.uid.has_value() == !options.interfaces.empty()) {
    return Error{Reason::bad_configuration,
                 "give either --uid, the proxy's user in a sidecar, or --interface, where a gateway's sandboxes are"};
  }
  if (!options.uid) return firewall::gateway_rules(policy, options.interfaces);
  const auto uid = parse_unsigned(*options.uid);
  if (!uid || *uid >= std::numeric_limits<std::uint32_t>::max()) {
    return Error{Reason::bad_configuration,
                 fmt::format("'{}' is not a uid; give --uid the number that `id -u` prints for the proxy's user",
                             printable(*options.uid))};
  }
  if (*uid == 0) warn("uid 0 is exempt, so a sandbox that runs as root is not confined; give the proxy its own user");
  return firewall::sidecar_rules(policy, static_cast<std::uint32_t>(*uid));
}

Result<Plan> make_plan(const Options& options) {
  auto policy = policy::load_chosen(options.policy);
  if (!policy) return policy.error();
  auto rules = rules_for(*policy, options.firewall);
  if (!rules) return rules.error();
  return Plan{std::move(*policy), std::move(*rules)};
}

Exit report(const Options& options, std::string_view outcome, const firewall::Lines& differences = {}) {
  if (options.json) {
    boost::json::array list;
    for (const std::string& difference : differences) list.push_back(boost::json::object{{"message", difference}});
    print_json({{"ok", list.empty()}, {"backend", backend_name(options)}, {"differences", list}});
  } else {
    fmt::print("{} rules {}\n", backend_name(options), outcome);
    for (const std::string& difference : differences) fmt::print("  {}\n", difference);
  }
  return differences.empty() ? Exit::yes : Exit::no;
}

}  // namespace

Exit firewall_print(const Options& options) {
  const auto plan = make_plan(options);
  if (!plan) return fail(plan.error().message);
  boost::json::array list;
  for (const firewall::Script& script : firewall::scripts_for(backend_of(options), plan->rules)) {
    std::string command;
    for (const std::string& word : script.command) command += (command.empty() ? "" : " ") + word;
    list.push_back(boost::json::object{{"command", command}, {"input", script.text}});
    if (!options.json) fmt::print("# {}\n{}", command, script.text);
  }
  if (options.json) print_json({{"backend", backend_name(options)}, {"scripts", list}});
  return Exit::yes;
}

Exit firewall_apply(const Options& options) {
  const auto plan = make_plan(options);
  if (!plan) return fail(plan.error().message);
  const auto survey = firewall::survey(plan->policy, options.firewall.interfaces);
  if (!survey) return fail(survey.error().message);
  if (auto done = firewall::install(backend_of(options), plan->rules); !done) return fail(done.error().message);
  if (auto done = firewall::isolate(survey->open_ports); !done) return fail(done.error().message);
  for (const std::string& warning : survey->warnings) warn(warning);
  return report(options, "applied");
}

Exit firewall_remove(const Options& options) {
  if (auto done = firewall::install(backend_of(options), {}); !done) return fail(done.error().message);
  return report(options, "removed");
}

Exit firewall_verify(const Options& options) {
  const auto plan = make_plan(options);
  if (!plan) return fail(plan.error().message);
  const auto survey = firewall::survey(plan->policy, options.firewall.interfaces);
  if (!survey) return fail(survey.error().message);
  auto differences = firewall::differences(backend_of(options), plan->rules);
  if (!differences) return fail(differences.error().message);
  for (const std::string& port : survey->open_ports) differences->push_back("not isolated: the bridge port " + port);
  return report(options, differences->empty() ? "are in place" : "differ; `penstock firewall apply` restores them",
                *differences);
}

}  // namespace penstock::cli
