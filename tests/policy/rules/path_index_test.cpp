#include <array>
#include <random>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "policy/decide/decision.hpp"
#include "tests/policy/loaded.hpp"

namespace penstock::policy {
namespace {

/// Makes rules and requests from so few parts that they often meet.
class Maker {
 public:
  explicit Maker(unsigned seed) : random_(seed) {}

  std::string method() { return pick({"GET", "PUT", "POST"}); }

  std::string path(bool wild) {
    std::string text;
    for (auto count = random_() % 3 + 1; count > 0; --count) {
      const bool starred = wild && random_() % 4 == 0;
      text += '/';
      text += starred ? pick({"*", "**", "a*", "*b"})
                      : pick({"a", "a", "b", "ab", "A", "%61", "a%2Fb", "a;b", "a\\b", "", std::string(300, 'c')});
    }
    return text;
  }

  std::string rule() {
    const std::string paths = random_() % 20 == 0 ? "'re:/a/?b'" : fmt::format("'{}', '{}'", path(true), path(true));
    const std::string ports = pick({"443", "443", "8443"});
    return fmt::format("{{host: a.test, ports: {}, methods: {}, paths: [{}]}}", ports, pick({"GET", "PUT"}), paths);
  }

 private:
  std::string pick(std::initializer_list<std::string> choices) { return choices.begin()[random_() % choices.size()]; }

  std::mt19937 random_;
};

Tool tool_with(const std::string& lists) { return loaded("version: 1\ntools: {t: {" + lists + "}}").tools.front(); }

TEST(PathIndex, ManyRulesOnOneHostDecideAsEachWouldAlone) {
  const Host host = must(Host::parse("a.test"));
  const std::array nearness{Reason::port_not_allowed, Reason::method_not_allowed, Reason::path_not_allowed};
  int matches = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    Maker maker(seed);
    const bool denying = seed % 2 == 0;
    const std::string opening = denying ? "deny: [" : "allow: [";
    std::string rules;
    std::vector<Tool> alone;
    while (alone.size() < 40) {
      const std::string rule = maker.rule();
      alone.push_back(tool_with(opening + rule + "]"));
      rules += rule + ",";
    }
    const Tool together = tool_with(opening + rules + "]");

    for (int request = 0; request < 200; ++request) {
      const std::string method = maker.method();
      const std::string path = maker.path(false);
      const Query query{host, 443, true, method, path};
      const Rule* first = nullptr;
      const auto* nearest = nearness.begin();
      for (std::size_t position = 0; position < alone.size() && first == nullptr; ++position) {
        const Decision decision = decide(alone[position], query);
        if (decision.rule != nullptr) first = &(denying ? together.deny : together.allow)[position];
        if (decision.refusal) nearest = std::max(nearest, std::ranges::find(nearness, decision.refusal->reason));
      }
      const Decision decision = decide(together, query);
      ASSERT_EQ(decision.rule, first) << method << ' ' << path << ' ' << opening << rules;
      matches += static_cast<int>(first != nullptr);
      if (denying || first != nullptr) continue;
      EXPECT_TRUE(decision.refusal && decision.refusal->reason == *nearest) << method << ' ' << path << ' ' << rules;
    }
  }
  EXPECT_GT(matches, 1000);
}

TEST(PathIndex, ARuleOfAnotherKindIsFoundBehindMany) {
  std::string many;
  for (int number = 0; number < 40; ++number) many += fmt::format("'a.test:82/{}',", number);
  const Tool tool = tool_with(
      fmt::format("allow: [{0} {{host: a.test, ports: 22, mode: tcp}}, 'a.test:81'], deny: [{0} 'a.test:82']", many));
  const Host host = must(Host::parse("a.test"));
  EXPECT_EQ(decide_destination(tool, host, 22).rule, &tool.allow[40]);
  EXPECT_EQ(decide_destination(tool, host, 81).rule, &tool.allow[41]);
  EXPECT_EQ(decide_destination(tool, host, 82).rule, &tool.deny.back());
}

}  // namespace
}  // namespace penstock::policy
