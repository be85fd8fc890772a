// What a ceiling and a grant's scope add to a decision, in a fleet of many teams. usage: fleet_benchmark [ROUNDS]

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "policy/decide/decision.hpp"
#include "policy/decide/identify.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "proxy/grants/table.hpp"
#include "tests/policy/loaded.hpp"

namespace penstock {
namespace {

using policy::must;

constexpr std::size_t teams = 100;
constexpr std::size_t grant_count = 10'000;

Result<std::string> team_file(const std::string& name) {
  std::string text = fmt::format("tools:\n  {}-ci:\n    allow:\n", name);
  for (int host = 0; host < 10; ++host) text += fmt::format("      - GET,POST h{}.example.test/{}/**\n", host, name);
  return text + "    deny: DELETE *.example.test\n";
}

policy::Policy fleet_policy(bool is_bounded) {
  std::string text = "version: 1\ninclude:\n";
  for (std::size_t team = 0; team < teams; ++team) text += fmt::format("  - {{path: t{0}, tools: t{0}-*}}\n", team);
  if (is_bounded)
    text += "ceiling:\n  allow: ['*.example.test', {preset: pypi}, {preset: cargo}]\n  deny: admin.example.test\n";
  return must(policy::load_text(text, "policy.yaml", {}, {team_file}));
}

class Fleet {
 public:
  explicit Fleet(bool is_bounded)
      : policy_(fleet_policy(is_bounded)), identifier_(must(policy::ToolIdentifier::create(policy_, {}))) {
    for (std::size_t number = 0; number < grant_count; ++number) {
      const std::string path = fmt::format("/t{}/task{}", number % teams, number);
      const std::string scope = fmt::format(R"({{"allow":["GET h3.example.test{}/**"]}})", path);
      grants::Issued issued =
          must(table_.create({.tool = fmt::format("t{}-ci", number % teams), .scope = is_bounded ? scope : ""}));
      clients_.push_back({std::string(issued.token.reveal()), path + "/file", issued.grant});
    }
  }

  /// Among the first `count` clients, in an order that no prefetcher follows. A connection looks its token up once.
  double nanoseconds_to_decide(std::size_t count, bool finds_the_grant) const {
    constexpr std::size_t decisions = 200'000, prime = 7919;
    const std::clock_t start = std::clock();
    for (std::size_t done = 0; done < decisions; ++done) {
      const Client& client = clients_[done * prime % count];
      const grants::GrantPtr grant = finds_the_grant ? table_.by_token(client.token) : client.grant;
      const policy::Tool* tool =
          must(identifier_.identify(policy_.server.listen.front(), {}, {}, {}, policy::GrantClaim{true, grant->tool}));
      if (!policy::decide({*tool, grant->scope.get()}, {host_, 443, true, "GET", client.path}).allowed())
        throw std::runtime_error("refused: " + client.path);
    }
    return static_cast<double>(std::clock() - start) * 1e9 / CLOCKS_PER_SEC / decisions;
  }

 private:
  struct Client {
    std::string token;
    std::string path;
    grants::GrantPtr grant;
  };

  const Host host_ = must(Host::parse("h3.example.test"));
  const policy::Policy policy_;
  const policy::ToolIdentifier identifier_;
  redaction::KnownSecrets secrets_;
  grants::Table table_{system_clock(), secrets_, [](const grants::GrantPtr& /*grant*/, grants::Change /*change*/) {}};
  std::vector<Client> clients_;
};

void measure(std::size_t rounds) {
  const Fleet plain(false), bounded(true);
  fmt::print("| Grants in use | Connection | Ratio | Plain (ns) | Bounded (ns) |\n|---|---|---|---|---|\n");
  for (const std::size_t count : {teams, grant_count}) {
    for (const bool is_new : {false, true}) {
      std::vector<std::array<double, 3>> trials;
      for (std::size_t round = 0; round < rounds; ++round) {
        const double without = plain.nanoseconds_to_decide(count, is_new),
                     with = bounded.nanoseconds_to_decide(count, is_new);
        trials.push_back({with / without, without, with});
      }
      std::ranges::sort(trials);
      const auto& [ratio, without, with] = trials[rounds / 2];
      fmt::print("| {} | {} | {:.2f} | {:.0f} | {:.0f} |\n", count, is_new ? "New" : "Open", ratio, without, with);
    }
  }
}

}  // namespace
}  // namespace penstock

int main(int argc, char** argv) try {
  const auto rounds = penstock::parse_unsigned(argc > 1 ? argv[1] : "5");
  if (argc > 2 || !rounds || *rounds == 0) throw std::runtime_error("usage: fleet_benchmark [ROUNDS]");
  penstock::measure(*rounds);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
