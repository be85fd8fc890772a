#pragma once

#include <functional>
#include <string>
#include <vector>

#include "proxy/audit/read/entry.hpp"
#include "proxy/audit/read/line_reader.hpp"

namespace penstock::reports {

/// The files of one or more logs, in any order. Each log's files are read in the order of their first `seq`.
struct Logs {
  std::vector<std::string> paths;
  /// Told of each line that is skipped, in printable words.
  std::function<void(const std::string&)> on_problem = [](const std::string&) {};
  /// Bytes so far, and in all; 0 if that is unknown.
  std::function<void(std::uint64_t, std::uint64_t)> on_progress = [](std::uint64_t, std::uint64_t) {};
  /// Set it to follow each log as it grows and is rotated. Called whenever all that there is has been read, and
  /// told whether to pause before more is looked for. Returns whether to go on.
  std::function<bool(bool should_pause)> on_idle;
};

/// One log after another. Stops early if `visit` returns false.
Status read_lines(const Logs& logs, const std::function<bool(const Line&)>& visit);

using EntryVisitor = std::function<void(const Entry&)>;

/// Several logs are merged by time.
Status read_entries(const Logs& logs, const EntryVisitor& visit);

/// As read_entries, but each exchange comes once: a `begin` comes only if no record ends it, after all the rest.
/// Up to 32 MiB of them are held.
Status read_outcomes(const Logs& logs, const EntryVisitor& visit);

}  // namespace penstock::reports
