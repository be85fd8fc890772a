#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "policy/lint/warnings.hpp"
#include "policy/load/includes.hpp"
#include "policy/load/load.hpp"
#include "policy/load/program_files.hpp"
#include "policy/protocols/offline.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {
namespace {

struct Outcome {
  const policy::Expectation* test;
  policy::Decision decision;

  bool failed() const {
    return decision.allowed() != test->allowed ||
           (decision.refusal && decision.refusal->reason == Reason::unknown_tool);
  }
  std::string request() const {
    return test->method + ' ' + test->url.to_string() + (test->name.empty() ? "" : " (" + test->name + ')');
  }
  std::string why() const {
    if (decision.refusal) return decision.refusal->message;
    if (decision.waived) return "no rule allows it, but the tool has `enforce: false`";
    return fmt::format("rule {} (line {}) allows it", decision.rule->id, decision.rule->location.line);
  }
};

struct Report {
  std::vector<policy::Warning> warnings;
  std::vector<policy::Warning> notes;
  std::vector<Outcome> outcomes;
  std::size_t failures = 0;
};

policy::Decision run_test(const policy::Policy& policy, const policy::Expectation& test) {
  const Result<const policy::Tool*> tool = policy.choose_tool(test.tool);
  if (!tool) return {nullptr, tool.error()};
  return policy::decide_offline({**tool, nullptr, test.at.value_or(system_clock().wall_time())},
                                {.method = test.method, .url = test.url, .protocol = test.protocol, .name = test.name});
}

Report examine(const policy::Policy& policy) {
  Report report{policy::find_warnings(policy), policy::find_matches_only_for_run(policy)};
  std::ranges::move(policy::find_idle_programs(policy, policy::this_machine()), std::back_inserter(report.warnings));
  for (const policy::Expectation& test : policy.tests) {
    report.outcomes.push_back({&test, run_test(policy, test)});
    if (report.outcomes.back().failed()) ++report.failures;
  }
  return report;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void print_text(const policy::Policy& policy, const Report& report) {
  for (const policy::Warning& warning : report.warnings) warn(warning);
  for (const auto& [location, message] : report.notes) tell(fmt::format("note: {}: {}", location.to_string(), message));
  for (const Outcome& outcome : report.outcomes) {
    if (!outcome.failed()) continue;
    fmt::print("{}: {} expected {} for {}, but {}\n", outcome.test->location.to_string(),
               paint(stdout, Colour::red, "test failed:"), policy::verdict_word(outcome.test->allowed),
               outcome.request(), outcome.why());
  }
  std::size_t rules = 0;
  for (const policy::Tool& tool : policy.tools) rules += tool.allow.size() + tool.deny.size();
  fmt::print("{}: {}: {}, {}, {}, {} of {} passed\n", policy.file,
             report.failures == 0 ? paint(stdout, Colour::green, "ok") : paint(stdout, Colour::red, "failed"),
             counted(policy.tools.size(), "tool"), counted(rules, "rule"), counted(report.warnings.size(), "warning"),
             report.outcomes.size() - report.failures, counted(report.outcomes.size(), "test"));
}

boost::json::array as_json(const std::vector<policy::Warning>& warnings) {
  boost::json::array json;
  for (const auto& [location, message] : warnings) json.push_back(with_location({{"message", message}}, location));
  return json;
}

void print_as_json(const policy::Policy& policy, const Report& report) {
  boost::json::array tests;
  for (const Outcome& outcome : report.outcomes) {
    tests.push_back(with_location({{"tool", outcome.test->tool},
                                   {"request", outcome.request()},
                                   {"expect", policy::verdict_word(outcome.test->allowed)},
                                   {"passed", !outcome.failed()},
                                   {"message", outcome.why()}},
                                  outcome.test->location));
  }
  print_json({{"ok", report.failures == 0},
              {"policy", policy.file},
              {"warnings", as_json(report.warnings)},
              {"notes", as_json(report.notes)},
              {"tests", tests}});
}

}  // namespace

Exit check(const Options& options) {
  const auto policy = policy::whole(policy::load_chosen(options.policy));
  if (!policy) {
    // A bad policy is a finding of this command, so it belongs in the report.
    if (options.json) print_json({{"ok", false}, {"error", policy.error().message}});
    return fail(policy.error().message);
  }
  const Report report = examine(*policy);
  (options.json ? print_as_json : print_text)(*policy, report);
  return report.failures == 0 ? Exit::yes : Exit::no;
}

}  // namespace penstock::cli
