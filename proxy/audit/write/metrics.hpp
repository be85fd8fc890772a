#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "proxy/audit/write/record.hpp"

namespace penstock::audit {

/// One worker's totals. Only that worker counts, and it locks and allocates only for a name that it has not yet seen.
class Tally {
 public:
  /// Tools, and detectors, that get a label of their own. The rest share "(other)".
  static constexpr std::size_t max_names = 1024;

  Tally();
  ~Tally();

  void count(const Record& record);

  /// Appends the sum of the tallies in Prometheus's text format. Safe on any thread.
  static void append_sum(std::string& out, std::span<const Tally* const> tallies);

 private:
  struct Tables;
  std::unique_ptr<Tables> tables_;
};

/// The HELP and TYPE lines of the metric penstock_NAME.
void append_family(std::string& out, std::string_view name, std::string_view type, std::string_view help);
/// `labels` is what goes between the braces, or empty.
void append_sample(std::string& out, std::string_view name, std::string_view labels, std::uint64_t value);

}  // namespace penstock::audit
