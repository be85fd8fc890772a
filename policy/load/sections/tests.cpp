#include "policy/base/formats.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/load/values.hpp"

namespace penstock::policy::loader {
namespace {

std::string read_tested_tool(const Fields& fields, const Policy& policy, const Context& context) {
  if (fields.find("tool") == nullptr) {
    if (const auto usual = policy.choose_tool(std::nullopt)) return (*usual)->name;
  }
  return read_tool_name(fields.need("tool", "NAME"), context);
}

void read_operation(const Fields& fields, Expectation& test) {
  for (const auto& [key, protocol] : {std::pair("branch", "git"), {"mcp_tool", "mcp"}, {"model", "model"}}) {
    if (fields.find(key) == nullptr) continue;
    if (!test.protocol.empty()) fields.forbid({key}, "is a second operation", "write a test for each");
    test.protocol = protocol;
    test.name = read_text(*fields.find(key), "a name");
  }
  if (test.protocol != "git") return;
  // A branch stands for a push, so the repository's URL is enough.
  constexpr std::string_view endpoint = "/git-receive-pack";
  if (test.url.path.ends_with('/')) test.url.path.pop_back();
  if (!test.url.path.ends_with(endpoint)) test.url.path += endpoint;
  test.method = "POST";
}

Expectation read_test(const Node& node, const Policy& policy, const Context& context) {
  constexpr std::string_view form = "write it as \"GET https://example.com/path\"";
  const Fields fields(node, "test", {"request", "expect", "tool", "at", "branch", "mcp_tool", "model"});
  const Node& request = fields.need("request", "GET https://example.com/");
  const Shorthand words = read_shorthand(request);
  if (words.methods.size() != 1) fail(request.position, "a test's request is one method and a URL", form);
  Expectation test{.location = context.locate(node),
                   .tool = read_tested_tool(fields, policy, context),
                   .method = words.methods.front(),
                   .url = parsed(request, Url::parse(words.target), "this is not a URL", form),
                   .allowed = read_choice(fields.need("expect", "deny"), "expectation", {"allow", "deny"}) == 0};
  if (const Node* at = fields.find("at")) {
    test.at = parse_iso_time(read_text(*at, "a time"));
    if (!test.at) fail(at->position, "this is not a time", "write it with its offset, as in 2026-01-05T10:00:00+01:00");
  }
  read_operation(fields, test);
  return test;
}

}  // namespace

std::vector<Expectation> read_tests(const Node& node, const Policy& policy, const Context& context) {
  std::vector<Expectation> tests;
  for (const Node* item : read_list(node)) tests.push_back(read_test(*item, policy, context));
  return tests;
}

}  // namespace penstock::policy::loader
