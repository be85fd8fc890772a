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

Expectation read_test(const Node& node, const Policy& policy, const Context& context) {
  constexpr std::string_view form = "write it as \"GET https://example.com/path\"";
  const Fields fields(node, "test", {"request", "expect", "tool"});
  const Node& request = fields.need("request", "GET https://example.com/");
  const Shorthand words = read_shorthand(request);
  if (words.methods.size() != 1) fail(request.position, "a test's request is one method and a URL", form);
  return {.location = context.locate(node),
          .tool = read_tested_tool(fields, policy, context),
          .method = words.methods.front(),
          .url = parsed(request, Url::parse(words.target), "this is not a URL", form),
          .allowed = read_choice(fields.need("expect", "deny"), "expectation", {"allow", "deny"}) == 0};
}

}  // namespace

std::vector<Expectation> read_tests(const Node& node, const Policy& policy, const Context& context) {
  std::vector<Expectation> tests;
  for (const Node* item : read_list(node)) tests.push_back(read_test(*item, policy, context));
  return tests;
}

}  // namespace penstock::policy::loader
