// Any bytes either load to a policy that can be used, or give one line that says where the mistake is and what to do.
// An input whose first byte is below 8, as no YAML's in UTF-8 is, is a recipe for rules and requests instead.

#include <algorithm>
#include <string>

#include <re2/re2.h>

#include "fuzz/policy_recipe.hpp"
#include "fuzz/target.hpp"
#include "policy/decide/decision.hpp"
#include "policy/lint/warnings.hpp"
#include "policy/load/load.hpp"

namespace {

using namespace penstock;
using namespace penstock::policy;
namespace reference = fuzz::reference;

Result<Policy> load(std::string_view text) {
  // Nothing can exist below /dev/null, so no setting of the real machine is read.
  static const Machine machine{"/dev/null", {{"HOME", "/home/me"}, {"npm_config_registry", "https://npm.test/r/"}}};
  return load_text(text, "p.yaml", machine);
}

void exercise(const Policy& policy) {
  require(!policy.server.listen.empty(), "no listener");
  for (const Tool& tool : policy.tools) {
    for (const Rule& rule : tool.allow) {
      require(!rule.ports.empty(), "an allow rule for every port");
      require(!rule.credential || !rule.host.is_wildcard() || !rule.credential->hosts.empty(), "an unbound credential");
    }
  }
  find_warnings(policy);
  for (const Expectation& test : policy.tests) {
    const Tool* tool = policy.find_tool(test.tool);
    require(tool != nullptr, "a test of no tool");
    const auto& [host, port] = test.url.authority;
    const Decision decision = decide(*tool, {host, port, test.url.tls, test.method, test.url.path, {}});
    require(!decision.allowed() || decision.rule != nullptr, "allowed by no rule");
  }
}

void check_text(std::string_view text) {
  static const RE2 one_line(R"(p\.yaml:[1-9]\d*:[1-9]\d*: [ -~]+; [ -~]+)", RE2::Latin1);
  const Result<Policy> policy = load(text);
  if (policy) return exercise(*policy);
  require(RE2::FullMatch(policy.error().message, one_line), "a malformed message: " + policy.error().message);
}

/// What a tool lets one request do.
struct Leave {
  bool to_send;
  bool to_connect;
};

Leave compare(const Tool& tool, const reference::Tool& meant, const reference::Request& request) {
  const auto expect = [&](bool holds, std::string_view otherwise) {
    if (holds) return;
    require(false, fmt::format("{}: {} ({}) {}:{}{} under {}", otherwise, request.method, request.override_method,
                               request.host, request.port, request.path, fuzz::as_yaml(meant)));
  };
  const Host host = *Host::parse(request.host);
  const auto port = static_cast<std::uint16_t>(request.port);
  const std::string_view overrides[] = {request.override_method};
  const Decision decision = decide(tool, {host, port, true, request.method, request.path, overrides, request.has_body});
  const reference::Verdict verdict = reference::decide(meant, request);
  expect(decision.allowed() == verdict.allowed, "the reference decides otherwise");
  expect((decision.rule != nullptr ? decision.rule->id : "") == verdict.rule, "the reference finds another rule");

  const Decision connect = decide_destination(tool, host, port);
  expect(connect.allowed() || !decision.allowed(), "a request is allowed, but not its CONNECT");
  const auto bars = [&](const reference::Rule& rule) {
    return rule.methods.empty() && rule.paths.empty() && reference::has_destination(rule, request, true);
  };
  const auto opens = [&](const reference::Rule& rule) { return reference::has_destination(rule, request, false); };
  expect(connect.allowed() ==
             (std::ranges::none_of(meant.deny, bars) && (!meant.enforce || std::ranges::any_of(meant.allow, opens))),
         "the reference decides the CONNECT otherwise");
  return {decision.allowed(), connect.allowed()};
}

void check_recipe(fuzz::Choices choices) {
  reference::Tool before{.enforce = !choices.one_in(8)};
  for (std::size_t count = choices.below(8); count > 0; --count) before.allow.push_back(choose_rule(choices, true));
  for (std::size_t count = choices.below(4); count > 0; --count) before.deny.push_back(choose_rule(choices, false));
  reference::Tool after = before;
  const auto place = static_cast<std::ptrdiff_t>(choices.below(after.deny.size() + 1));
  after.deny.insert(after.deny.begin() + place, choose_rule(choices, false));

  const Result<Policy> looser = load(fuzz::as_yaml(before));
  const Result<Policy> stricter = load(fuzz::as_yaml(after));
  if (!looser || !stricter) {
    const std::string& mistake = (looser ? stricter : looser).error().message;
    return require(mistake.find("'mode: tcp'") != std::string::npos, mistake + " in " + fuzz::as_yaml(after));
  }
  find_warnings(*stricter);
  for (int count = 0; count < 8 && !choices.rest().empty(); ++count) {
    const reference::Request request = choose_request(choices);
    const Leave old_leave = compare(looser->tools.front(), before, request);
    const Leave new_leave = compare(stricter->tools.front(), after, request);
    require((old_leave.to_send || !new_leave.to_send) && (old_leave.to_connect || !new_leave.to_connect),
            "adding a deny allowed more: " + fuzz::as_yaml(after));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (size > 0 && data[0] < 8) {
    check_recipe(fuzz::Choices(bytes));
  } else {
    check_text(bytes);
  }
  return 0;
}
