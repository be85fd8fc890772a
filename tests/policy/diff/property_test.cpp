// Holds the ceiling, grants' scopes and `diff` against the naive matcher, on random policies.

#include <random>

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "fuzz/reference_policy.hpp"
#include "policy/base/formats.hpp"
#include "policy/decide/decision.hpp"
#include "policy/diff/diff.hpp"
#include "tests/policy/loaded.hpp"

namespace penstock::policy {
namespace {

namespace naive = fuzz::reference;
using Words = std::vector<std::string>;

const WallTime monday = parse_iso_time("2026-01-05T12:00:00Z").value();
const Words day_names{"", "mon", "mon-tue", "wed"};
const std::vector<std::vector<int>> days_of{{0, 1, 2}, {0}, {0, 1}, {2}};

struct Drawn {
  naive::Rule rule;
  std::size_t days = 0;
  bool has_key = false;
  int limit = 0;
};

struct Layered {
  std::optional<std::vector<Drawn>> allow;
  std::vector<Drawn> deny;
};

struct World {
  Layered tool;
  Layered ceiling;
};

struct Asked {
  naive::Request request;
  int day;
};

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t count) { return random_() % count; }
  template <class T>
  T one_of(const std::vector<T>& values) {
    return values[below(values.size())];
  }

  Drawn rule(bool has_terms) {
    Drawn drawn{{one_of<std::string>({"a.test", "a.test", "x.a.test", "*.a.test", "*"}),
                 one_of<std::vector<int>>({{}, {}, {443}, {8443}}),
                 one_of<Words>({{}, {}, {"GET"}, {"POST"}, {"GET", "POST"}, {"PUT", "POST"}}),
                 one_of<Words>({{}, {}, {"/a"}, {"/a/**"}, {"/a/*"}, {"/*/b"}, {"/ab/**", "/a/b"}})}};
    if (below(4) == 0) drawn.days = below(day_names.size());
    drawn.has_key = has_terms && !drawn.rule.host.starts_with('*') && below(3) == 0;
    drawn.limit = has_terms ? one_of<int>({0, 0, 5, 9}) : 0;
    return drawn;
  }

  Layered layer(bool is_tool) {
    Layered layer;
    if (is_tool || below(2) == 0) layer.allow.emplace();
    for (std::size_t count = 1 + below(4); layer.allow && count > 0; --count) layer.allow->push_back(rule(is_tool));
    for (std::size_t count = below(4); count > 1; --count) layer.deny.push_back(rule(false));
    return layer;
  }

  void edit(World& world) {
    const bool of_tool = below(4) != 0;
    Layered& layer = of_tool ? world.tool : world.ceiling;
    const bool of_allow = layer.allow && below(3) != 0;
    std::vector<Drawn>& rules = of_allow ? *layer.allow : layer.deny;
    const Drawn fresh = rule(of_tool && of_allow);
    if (rules.empty()) return rules.push_back(fresh);
    const auto place = rules.begin() + static_cast<std::ptrdiff_t>(below(rules.size()));
    switch (below(7)) {
      case 0:
        rules.insert(place, fresh);
        break;
      case 1:
        rules.erase(place);
        break;
      case 2:
        std::swap(*place, rules.back());
        break;
      case 3:
        place->rule.methods = fresh.rule.methods;
        break;
      case 4:
        place->rule.paths = fresh.rule.paths;
        break;
      case 5:
        place->days = fresh.days;
        break;
      default:
        place->limit = fresh.limit;
    }
  }

  Asked request() {
    return {
        {one_of<std::string>({"a.test", "a.test", "x.a.test", "y.a.test", "b.test"}),
         one_of<int>({443, 443, 80, 8443, 9}), one_of<std::string>({"GET", "HEAD", "POST", "PUT", "DELETE"}),
         one_of<std::string>({"", "", "", "GET", "PUT"}),
         one_of<std::string>({"/", "/a", "/a/", "/A/b", "/a/b", "/a/c", "/a/b/c", "/ab/b", "/c/b", "/a%2Fb", "/a;x/b"}),
         below(4) == 0},
        static_cast<int>(below(3))};
  }

 private:
  std::mt19937 random_;
};

std::string text_of(const std::vector<Drawn>& rules) {
  Words texts;
  for (const auto& [rule, days, has_key, limit] : rules) {
    std::string text = fmt::format("host: '{}'", rule.host);
    if (!rule.ports.empty()) text += fmt::format(", ports: [{}]", fmt::join(rule.ports, ", "));
    if (!rule.methods.empty()) text += fmt::format(", methods: [{}]", fmt::join(rule.methods, ", "));
    if (!rule.paths.empty()) text += fmt::format(", paths: ['{}']", fmt::join(rule.paths, "', '"));
    if (days != 0) text += fmt::format(", when: {{days: {}}}", day_names[days]);
    if (has_key) text += ", credential: key";
    if (limit != 0) text += fmt::format(", limits: {{requests: {}/min}}", limit);
    texts.push_back('{' + text + '}');
  }
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

std::string text_of(const Layered& layer) {
  return fmt::format("{{{}deny: {}}}", layer.allow ? "allow: " + text_of(*layer.allow) + ", " : "",
                     text_of(layer.deny));
}

std::string text_of(const World& world) {
  return fmt::format("version: 1\ncredentials: {{key: {{source: {{env: KEY}}}}}}\nceiling: {}\ntools: {{t: {}}}\n",
                     text_of(world.ceiling), text_of(world.tool));
}

/// The rule that allows it. Null if it is refused.
const Drawn* verdict_of(const Layered& layer, const Asked& asked) {
  static const Drawn anything;
  const auto applies = [&](const Drawn& each) { return std::ranges::count(days_of[each.days], asked.day) != 0; };
  for (const Drawn& each : layer.deny) {
    if (applies(each) && naive::denies(each.rule, asked.request)) return nullptr;
  }
  if (!layer.allow) return &anything;
  for (const Drawn& each : *layer.allow) {
    if (applies(each) && naive::allows(each.rule, asked.request)) return &each;
  }
  return nullptr;
}

const Drawn* verdict_of(const World& world, const Asked& asked) {
  const Drawn* rule = verdict_of(world.tool, asked);
  return rule != nullptr && verdict_of(world.ceiling, asked) != nullptr ? rule : nullptr;
}

bool is_easier(const Drawn* was, const Drawn* is) {
  return is != nullptr && (was == nullptr || was->has_key != is->has_key ||
                           (was->limit != 0 && (is->limit == 0 || is->limit > was->limit)));
}

TEST(Bounds, ARequestPassesOnlyIfTheToolTheCeilingAndTheScopeEachAllowIt) {
  int allowed = 0, bounded = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const World world{dice.layer(true), dice.layer(false)};
    const Layered scope = dice.layer(false);
    const Policy policy = loaded(text_of(world));
    const auto narrowed = must(load_scope(text_of(scope), "t", Machine{}));
    for (int count = 0; count < 60; ++count) {
      const Asked asked = dice.request();
      const naive::Request& request = asked.request;
      const Host host = must(Host::parse(request.host));
      const std::string_view overrides[] = {request.override_method};
      const Decision decision = decide({policy.tools.front(), narrowed.get(), monday + std::chrono::days(asked.day)},
                                       {host, static_cast<std::uint16_t>(request.port), true, request.method,
                                        request.path, overrides, request.has_body});
      const bool expected = verdict_of(world, asked) != nullptr && verdict_of(scope, asked) != nullptr;
      ASSERT_EQ(decision.allowed(), expected)
          << text_of(world) << text_of(scope) << request.method << ' ' << request.host << request.path;
      allowed += expected ? 1 : 0;
      bounded += !expected && verdict_of(world.tool, asked) != nullptr ? 1 : 0;
    }
  }
  EXPECT_GT(allowed, 200);
  EXPECT_GT(bounded, 200);
}

TEST(Diff, NeverMissesAWideningAndItsExamplesAreReal) {
  int widened = 0, cleared = 0, examples = 0;
  for (unsigned seed = 0; seed < 250; ++seed) {
    Dice dice(seed);
    const World before{dice.layer(true), dice.layer(false)};
    World after = before;
    for (std::size_t count = 1 + dice.below(2); count > 0; --count) dice.edit(after);
    SCOPED_TRACE(text_of(before) + text_of(after));
    const Policy old = loaded(text_of(before));
    ASSERT_TRUE(compare(old, loaded(text_of(before)), monday).empty());
    const std::vector<Change> changes = compare(old, loaded(text_of(after)), monday);

    for (const Change& change : changes) {
      if (change.kind != Change::Kind::allowed || change.tool.empty() ||
          change.example.find(" at ") != std::string::npos)
        continue;
      std::string_view words = change.example;
      const std::string method(take_until(words, ' '));
      const Url url = must(Url::parse(take_until(words, ' ')));
      const Asked asked{{url.authority.host.text(), url.authority.port, method, "", url.path, !words.empty()}, 0};
      const Drawn* was = verdict_of(before, asked);
      // The naive matcher does not know that a credential needs TLS.
      ASSERT_TRUE(verdict_of(after, asked) != nullptr && (was == nullptr || (was->has_key && !url.tls)))
          << change.example;
      ++examples;
    }
    const bool widens = std::ranges::any_of(changes, &Change::widens);
    ++(widens ? widened : cleared);
    for (int count = 0; count < 300 && !widens; ++count) {
      const Asked asked = dice.request();
      const naive::Request& request = asked.request;
      ASSERT_FALSE(is_easier(verdict_of(before, asked), verdict_of(after, asked)))
          << request.method << '/' << request.override_method << ' ' << request.host << ':' << request.port
          << request.path << " on day " << asked.day;
    }
  }
  EXPECT_GT(widened, 60);
  EXPECT_GT(cleared, 60);
  EXPECT_GT(examples, 20);
}

}  // namespace
}  // namespace penstock::policy
