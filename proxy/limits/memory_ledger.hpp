#pragma once

#include <mutex>

#include "proxy/limits/counter_table.hpp"
#include "proxy/limits/ledger.hpp"

namespace penstock::limits {

/// The byte counts of one process. Its tasks are done as soon as they start.
class MemoryLedger final : public Ledger {
 public:
  MemoryLedger(const Clock& clock, std::size_t max_clients) : clock_(clock), counters_(max_clients) {}

  bool is_shared(const policy::Limit& /*limit*/) const override { return false; }
  net::Task<Status> take(std::vector<Draw*> draws, const Client& client) override;
  Status take_now(const std::vector<Draw*>& draws, const Client& client);
  net::Task<Result<std::uint64_t>> used(const policy::Limit& limit, const Client& client) override;
  void give_back(const Draw& draw, const Client& client, std::uint64_t amount) override;
  void charge(const Draw& draw, const Client& client, std::uint64_t amount) override;

 private:
  const Clock& clock_;
  std::mutex mutex_;
  CounterTable counters_;
};

}  // namespace penstock::limits
