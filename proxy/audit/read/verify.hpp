#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/audit/read/logs.hpp"

namespace penstock::reports {

struct Demands {
  std::string_view key;         // Empty: the chain has none.
  std::string_view anchor;      // If set, the hash that some line must have.
  bool may_be_partial = false;  // The log may start late, a new chain may start anywhere, and chains may interleave.
};

struct Breach {
  std::string file;
  std::uint64_t line = 0;
  std::string why;  // Printable.
};

struct Verdict {
  std::optional<Breach> breach;  // The first. The rest describes the lines before it.
  std::uint64_t records = 0;
  std::uint64_t chains = 0;
  std::uint64_t first_seq = 0;
  std::uint64_t last_seq = 0;
  std::uint64_t recovered_lines = 0;  // Torn, and covered by a `recovered` record.
  std::uint64_t torn_at_end = 0;      // Which nothing covers yet.
  std::uint64_t unclean_stops = 0;
  std::uint64_t unended_starts = 0;  // Of proxies that are running, or were killed.
  std::string last_hash;             // Of the last whole line.
};

/// Checks the chain, holding one line at a time. An error means that the log could not be read.
Result<Verdict> verify(const Logs& logs, const Demands& demands);

}  // namespace penstock::reports
