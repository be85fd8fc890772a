// Makes a million grants on an injected clock, mints a token for each, and checks that the heap stays flat.

#include <fmt/format.h>
#include <malloc.h>

#include "policy/base/encoding.hpp"
#include "policy/rules/credentials/credential_sources.hpp"
#include "proxy/credentials/token_cache.hpp"
#include "proxy/grants/table.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/net/task_group.hpp"
#include "tests/support/manual_clock.hpp"

namespace penstock {
namespace {

using namespace std::chrono_literals;
using credentials::Minted;

constexpr int grant_count = 1'000'000;
constexpr Duration grant_interval = 50ms;

class HourlyTokens final : public credentials::TokenSource {
 public:
  bool is_per_subject() const override { return true; }
  net::Task<Result<Minted>> fetch(credentials::Context& /*context*/, const credentials::Subject& subject) override {
    const Secret token("made-up-" + short_digest(subject.grant) + subject.grant);
    co_return Minted{.secret = token, .lifetime = 1h, .revocation = token};
  }
  net::Task<Status> revoke(credentials::Context& /*context*/, const Minted& /*minted*/) override { co_return Status(); }
};

double heap_mib() {
  const struct mallinfo2 heap = ::mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / (1U << 20U);
}

int run() {
  testing::ManualClock clock;
  net::Loop loop(clock);
  loop.enter();
  redaction::KnownSecrets known;
  const policy::Credential credential{.name = "api", .minted = std::make_shared<policy::SourceSettings>()};
  const credentials::Minter::Surroundings surroundings{
      known, clock, [](const std::string& text) { fmt::print("{}\n", text); }, [](const credentials::MintEvent&) {}};
  credentials::Minter minter(credential, std::make_unique<HourlyTokens>(), surroundings);
  std::optional<net::TaskGroup> tasks;
  credentials::TokenCache cache(
      minter, [&](const std::function<net::Task<>()>& start) { loop.post([&tasks, start] { tasks->add(start()); }); });
  tasks.emplace();
  grants::Table table(clock, known, [&](const grants::GrantPtr& grant, grants::Change /*change*/) {
    if (grant->state != grants::State::live) cache.end_grant(grant->id);
  });

  double early = 0;
  for (int number = 1; number <= grant_count; ++number) {
    clock.advance(grant_interval);
    table.expire();
    const Result<grants::Issued> issued = table.create({.tool = "task", .ttl = 5min});
    if (!issued) throw std::runtime_error(issued.error().message);
    auto minting = cache.obtain({"task", issued->grant->id});
    while (!minting.done()) loop.run_once(true);
    if (!minting.result()) throw std::runtime_error(fmt::format("grant {} got no token", number));
    if (number == grant_count / 5) early = heap_mib();
    if (number % (grant_count / 5) == 0) fmt::print("{} grants: {:.1f} MiB\n", number, heap_mib());
  }
  const bool is_flat = heap_mib() <= 1.05 * early;
  tasks.reset();
  return is_flat ? 0 : 1;
}

}  // namespace
}  // namespace penstock

int main() try { return penstock::run(); } catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
