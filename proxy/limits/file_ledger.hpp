#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "proxy/limits/memory_ledger.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::limits {

/// Keeps the counts of long periods in files, one for each limit and client, so that they outlive the process and one
/// user's processes share them. The others stay in memory, as do those of a grant, which ends with the process.
class FileLedger final : public Ledger {
 public:
  static constexpr std::chrono::hours shortest_period{1};

  struct Place {
    std::string directory;  // Made when it is first needed.
    std::string scope;      // Only ledgers of one scope share counts.
  };
  using Report = std::function<void(const std::string&)>;

  FileLedger(Place place, const Clock& clock, std::size_t max_clients, Report report)
      : place_(std::move(place)),
        clock_(clock),
        max_files_(4 * max_clients),
        report_(std::move(report)),
        memory_(clock, max_clients) {}

  bool is_shared(const policy::Limit& limit) const override { return limit.period >= shortest_period; }
  net::Task<Status> take(std::vector<Draw*> draws, const Client& client) override;
  net::Task<Result<std::uint64_t>> used(const policy::Limit& limit, const Client& client) override;
  void give_back(const Draw& draw, const Client& client, std::uint64_t amount) override;
  void charge(const Draw& draw, const Client& client, std::uint64_t amount) override;

 private:
  class Turn;

  bool is_in_file(const policy::Limit& limit, const Client& client);
  /// The wall time, since the steady clock starts again with the machine.
  Instant now() const { return Instant(clock_.wall_time().time_since_epoch()); }

  void change(const policy::Limit& limit, const Client& client, const std::function<void(Window&)>& edit);

  // These need a Turn.
  Status take_now(const std::vector<Draw*>& filed, const std::vector<Draw*>& others, const Client& client);
  std::string path_of(const policy::Limit& limit, const Client& client) const;
  Result<Window> load(const std::string& path) const;
  Status save(const std::string& path, const Window& window, Duration period);
  void sweep();
  /// Tells the operator the cause, and gives the error for the client.
  Error trouble(const Error& cause);

  const Place place_;
  const Clock& clock_;
  const std::size_t max_files_;
  const Report report_;
  MemoryLedger memory_;
  std::once_flag opened_;
  Descriptor directory_;  // Unset if it cannot be written. Other processes are kept out by a lock on it.

  std::mutex mutex_;  // Guards the rest.
  std::size_t files_ = 0;
  Instant next_sweep_;
  std::string reported_;
};

}  // namespace penstock::limits
