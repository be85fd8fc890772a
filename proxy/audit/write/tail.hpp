#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::audit {

/// How a log ends. The lines are without their newlines.
struct Tail {
  std::string line_before;        // The one before `last_whole`, if it was at hand.
  std::string last_whole;         // Empty if there is none.
  std::uint64_t last_number = 0;  // Its "seq".
  std::vector<std::string> torn;  // What follows it.
  bool lacks_newline = false;
};

/// Reads at most the last 64 MiB of a regular file. Refuses a file that is not a log.
Result<Tail> read_tail(const Descriptor& file, const std::string& path);

}  // namespace penstock::audit
