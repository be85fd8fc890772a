#pragma once

#include <cstdint>

#include "policy/base/clock.hpp"
#include "proxy/audit/read/filter.hpp"
#include "proxy/audit/read/logs.hpp"
#include "proxy/cli/audit/options.hpp"

namespace penstock::cli {

/// The options, with the newest run's log if they name none.
Result<AuditOptions> with_default_log(AuditOptions options);

Result<reports::Filter> filter_of(const AuditOptions& options);

/// The files of an `audit` command. While they are read, it warns of the first few bad lines, and shows progress if
/// stderr is a terminal.
class AuditInput {
 public:
  explicit AuditInput(const AuditOptions& options);
  AuditInput(const AuditInput&) = delete;
  ~AuditInput();

  reports::Logs& logs() { return logs_; }
  std::uint64_t problems() const { return problems_; }
  /// Call it before printing, as stdout may be the same terminal.
  void clear_progress();

 private:
  void show_progress(std::uint64_t done, std::uint64_t total);

  reports::Logs logs_;
  std::uint64_t problems_ = 0;
  Instant next_progress_;
  bool shows_progress_ = false;
};

}  // namespace penstock::cli
