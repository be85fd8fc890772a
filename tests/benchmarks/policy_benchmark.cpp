// How loading and deciding grow with the number of rules. usage: policy_benchmark [ROUNDS]

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "policy/decide/decision.hpp"
#include "policy/lint/warnings.hpp"
#include "tests/policy/loaded.hpp"

namespace penstock::policy {
namespace {

constexpr std::size_t few = 10;
constexpr std::size_t many = 100'000;
constexpr double seconds_per_trial = 0.05;

/// In each text, `{0}` is a rule's number. No rule allows `missed_host` with `missed_path`.
struct Shape {
  std::string_view name, rule, host, path, missed_host, missed_path;
};
constexpr std::array<Shape, 5> shapes{{
    {"Hosts", "GET h{0}.example.test", "h{0}.example.test", "/a/b", "x{0}.example.test", "/a/b"},
    {"Wildcard hosts", "GET *.h{0}.test", "api.h{0}.test", "/a/b", "api.x{0}.test", "/a/b"},
    {"Paths on one host", "GET api.test/repos/r{0}/**", "api.test", "/repos/r{0}/a", "api.test", "/repos/x{0}/a"},
    {"Names on one host", "GET api.test/pkg/p{0}-*.tgz", "api.test", "/pkg/p{0}-1.tgz", "api.test", "/pkg/x{0}-1.tgz"},
    {"Paths that start with `*`", "GET api.test/*/r{0}", "api.test", "/repos/r{0}", "api.test", "/repos/x{0}"},
}};

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::string numbered(std::string_view text, std::size_t number) {
  return fmt::format(fmt::runtime(text), fmt::format("{:05}", number));
}

std::string policy_text(const Shape& shape, std::size_t rules) {
  std::string text = "version: 1\ntools:\n  default:\n    allow:\n";
  for (std::size_t number = 0; number < rules; ++number) text += "      - " + numbered(shape.rule, number) + "\n";
  return text;
}

/// All that `serve` does with a policy before it listens.
double seconds_to_load(const std::string& text) {
  const double start = cpu_seconds();
  const Policy policy = loaded(text);
  if (!find_warnings(policy).empty()) throw std::runtime_error("the policy has a warning");
  return cpu_seconds() - start;
}

struct Request {
  Host host;
  std::string path;
  const Rule* rule;  // That allows it; null if none does.
};

/// For `count` rules that are spread evenly over the tool's, in an order that no prefetcher follows.
std::vector<Request> requests_for(const Shape& shape, const Tool& tool, std::size_t count, bool allowed) {
  constexpr std::size_t prime = 7919;
  std::vector<Request> requests;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t number = (i * prime % count + 1) * (tool.allow.size() / count) - 1;
    requests.push_back({must(Host::parse(numbered(allowed ? shape.host : shape.missed_host, number))),
                        numbered(allowed ? shape.path : shape.missed_path, number),
                        allowed ? &tool.allow[number] : nullptr});
  }
  return requests;
}

double seconds_to_decide(const Tool& tool, const std::vector<Request>& requests) {
  const double start = cpu_seconds();
  std::size_t done = 0;
  for (std::size_t batch = few; cpu_seconds() - start < seconds_per_trial; batch *= 2) {
    for (const std::size_t end = done + batch; done < end; ++done) {
      const Request& request = requests[done % requests.size()];
      const Decision decision = decide(tool, {request.host, 443, true, "GET", request.path});
      if (decision.rule != request.rule || decision.allowed() != (request.rule != nullptr)) {
        throw std::runtime_error("a wrong decision for " + request.host.text() + request.path);
      }
    }
  }
  return (cpu_seconds() - start) / static_cast<double>(done);
}

/// Runs the two in turn, and prints a cell with their medians and the median of their ratios.
template <class Small, class Large>
void compare(std::size_t rounds, double scale, Small small, Large large) {
  std::array<std::vector<double>, 3> columns;
  for (std::size_t round = 0; round < rounds; ++round) {
    columns[0].push_back(small());
    columns[1].push_back(large());
    columns[2].push_back(columns[1].back() / columns[0].back());
  }
  for (std::vector<double>& column : columns) std::ranges::sort(column);
  const std::size_t middle = rounds / 2;
  fmt::print(" {:.2f} ({:.0f}, {:.0f}) |", columns[2][middle], columns[0][middle] * scale, columns[1][middle] * scale);
  std::fflush(stdout);
}

void measure(const Shape& shape, std::size_t rounds) {
  fmt::print("| {} |", shape.name);
  const std::string tenth = policy_text(shape, many / 10);
  const std::string whole = policy_text(shape, many);
  compare(rounds, 1e3, [&] { return seconds_to_load(tenth); }, [&] { return seconds_to_load(whole); });

  const Policy small_policy = loaded(policy_text(shape, few));
  const Policy large_policy = loaded(whole);
  const Tool& small = small_policy.tools.front();
  const Tool& large = large_policy.tools.front();
  for (const auto& [count, allowed] : {std::pair(few, true), std::pair(few, false), std::pair(many, true)}) {
    const std::vector<Request> for_small = requests_for(shape, small, few, allowed);
    const std::vector<Request> for_large = requests_for(shape, large, count, allowed);
    compare(
        rounds, 1e9, [&] { return seconds_to_decide(small, for_small); },
        [&] { return seconds_to_decide(large, for_large); });
  }
  fmt::print("\n");
}

}  // namespace
}  // namespace penstock::policy

int main(int argc, char** argv) try {
  const auto rounds = penstock::parse_unsigned(argc > 1 ? argv[1] : "5");
  if (argc > 2 || !rounds || *rounds == 0) throw std::runtime_error("usage: policy_benchmark [ROUNDS]");
  fmt::print("| Rules | Loading (ms) | Allowing (ns) | Refusing (ns) | Allowing, cold (ns) |\n|---|---|---|---|---|\n");
  for (const auto& shape : penstock::policy::shapes) penstock::policy::measure(shape, *rounds);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
