#include "policy/load/amend/rule_choices.hpp"

#include <gmock/gmock.h>

#include "policy/rules/url.hpp"

namespace penstock::policy {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<std::string> offered(std::string_view method, std::string_view url) {
  static const RuleChooser chooser({.root = "/nonexistent"}, RuleChooser::Presets::without_accounts);
  const Url parsed = *Url::parse(url);
  std::vector<std::string> rules;
  for (const RuleChoice& choice :
       chooser.choices_for(Tool(), {parsed.authority.host, parsed.authority.port, parsed.tls, method, parsed.path})) {
    rules.push_back(choice.rule);
  }
  return rules;
}

TEST(RuleChoices, ComeNarrowestFirst) {
  EXPECT_THAT(offered("GET", "pypi.org/simple/pip/"),
              ElementsAre("GET pypi.org/simple/pip/", "GET pypi.org", "{preset: pypi}"));
  EXPECT_THAT(offered("POST", "a.test:8443/x"), ElementsAre("POST a.test:8443/x"));
  EXPECT_THAT(offered("POST", "api.openai.com/v1/responses"), ElementsAre("POST api.openai.com/v1/responses"));
}

TEST(RuleChoices, AClientCannotWidenOneThroughItsPath) {
  EXPECT_THAT(offered("GET", "a.test/**"), ElementsAre("GET a.test"));
  EXPECT_THAT(offered("POST", "8.0.0.0/8"), ElementsAre("POST 8.0.0.0:443/8"));
}

TEST(RuleChoices, ThereAreNoneForAnAddressThatNoRuleCanAllow) {
  EXPECT_THAT(offered("GET", "169.254.169.254/"), IsEmpty());
}

}  // namespace
}  // namespace penstock::policy
