// Any bytes either load to a policy that can be used, or give one line that says where the mistake is and what to do.

#include <string>

#include <re2/re2.h>

#include "fuzz/target.hpp"
#include "policy/decision.hpp"
#include "policy/loader/load.hpp"
#include "policy/warnings.hpp"

namespace {

using namespace penstock::policy;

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

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // Nothing can exist below /dev/null, so no setting of the real machine is read.
  static const Machine machine{"/dev/null", {{"HOME", "/home/me"}, {"npm_config_registry", "https://npm.test/r/"}}};
  static const RE2 one_line(R"(p\.yaml:[1-9]\d*:[1-9]\d*: [ -~]+; [ -~]+)", RE2::Latin1);

  const auto policy = load_text({reinterpret_cast<const char*>(data), size}, "p.yaml", machine);
  if (policy) {
    exercise(*policy);
  } else {
    require(RE2::FullMatch(policy.error().message, one_line), "a malformed message: " + policy.error().message);
  }
  return 0;
}
