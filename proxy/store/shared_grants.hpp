#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "proxy/grants/registry.hpp"
#include "proxy/net/signal.hpp"
#include "proxy/store/script.hpp"

namespace penstock::store {

class Link;

/// Keeps a table equal to the grants in the store. It asks for changes rather than being told of them, so there is no
/// notification to lose. The link must be stopped before this or the table is destroyed.
class SharedGrants final : public grants::Registry {
 public:
  static constexpr Duration poll_interval = std::chrono::milliseconds(100);
  static constexpr Duration max_staleness = std::chrono::seconds(1);

  SharedGrants(Link& link, grants::Table& table, const Clock& clock) : link_(link), table_(table), clock_(clock) {}

  /// From now on the table changes, and its observer runs, on the link's thread.
  void start();

  bool is_current() const override;
  net::Task<Status> catch_up() override;
  net::Task<Result<grants::Issued>> create(grants::Terms terms) override;
  net::Task<Result<bool>> revoke(std::string id) override;

 private:
  using Receiver = std::function<void(Status)>;

  net::Task<> follow();
  net::Task<> enlist(Receiver receiver);
  net::Task<> demand();
  Status apply(const Answer& answer, Instant asked);

  Link& link_;
  grants::Table& table_;
  const Clock& clock_;
  std::atomic<Instant> current_until_ = Instant::min();
  // Only the link's thread uses these.
  std::string cursor_;
  std::vector<Receiver> waiting_;  // They share the next call, however many they are.
  net::Signal enlisted_;
};

}  // namespace penstock::store
