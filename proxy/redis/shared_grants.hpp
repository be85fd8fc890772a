#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <unordered_set>
#include <vector>

#include "proxy/grants/registry.hpp"
#include "proxy/net/signal.hpp"
#include "proxy/redis/script.hpp"

namespace penstock::redis {

class Client;

/// Keeps a table equal to the grants in the store. It polls for changes, so there is no notification to lose. Stop the
/// client before destroying this or the table.
class SharedGrants final : public grants::Registry {
 public:
  static constexpr Duration poll_interval = std::chrono::milliseconds(100);
  static constexpr Duration max_staleness = std::chrono::seconds(1);

  SharedGrants(Client& client, grants::Table& table, const Clock& clock)
      : client_(client), table_(table), clock_(clock) {}

  /// From now on the table changes, and its observer runs, on the client's thread.
  void start();
  /// Remembers a revocation, to repeat it if the store comes back from an older snapshot. Safe on any thread.
  void note_revoked(const grants::Grant& grant);

  /// Has the other replicas freeze a grant that this one has frozen by itself. Safe on any thread.
  void spread_freeze(const std::string& id);

  bool is_current() const override;
  net::Task<Status> catch_up() override;
  net::Task<Result<grants::Issued>> create(grants::Terms terms) override;
  net::Task<Result<bool>> revoke(std::string id) override;
  net::Task<Result<grants::GrantPtr>> amend(std::string id, grants::Amendment amendment) override;

 private:
  using Receiver = std::function<void(Status)>;

  net::Task<> follow();
  net::Task<> enlist(Receiver receiver);
  net::Task<> demand();
  Status apply(const Answer& answer, Instant asked);
  bool was_revoked(const grants::Grant& grant);

  Client& client_;
  grants::Table& table_;
  const Clock& clock_;
  std::atomic<Instant> current_until_ = Instant::min();
  std::mutex mutex_;  // Guards the next two.
  std::unordered_set<std::uint64_t> revoked_;
  std::deque<std::pair<std::uint64_t, Instant>> revoked_in_order_;  // With their deadlines.
  // Only the client's thread uses these.
  std::string cursor_;
  std::vector<Receiver> waiting_;  // They share the next call, however many they are.
  net::Signal enlisted_;
};

}  // namespace penstock::redis
