#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::reports {

/// The files of one log: the one at its path, and those that were rotated from it.
struct LogFiles {
  std::vector<std::string> paths;  // By their first `seq`.
  // Of its first record. A pipe cannot be looked into, so it has none.
  std::uint64_t first_seq = UINT64_MAX;
  std::string first_time;
  std::string replica;
};

/// Sorts files into logs by their names, and the logs by their first `seq`.
std::vector<LogFiles> group_into_logs(const std::vector<std::string>& paths);

bool is_rotated(std::string_view path);

/// Empty unless it is a regular file.
std::optional<std::uint64_t> size_of_file(const std::string& path);

}  // namespace penstock::reports
