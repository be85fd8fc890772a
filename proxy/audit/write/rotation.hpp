#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "proxy/audit/write/destination.hpp"

namespace penstock::audit {

struct Rotation {
  std::uint64_t max_size;
  std::optional<std::uint64_t> keep;  // Unset: all. Never 0, since the chain runs on from the newest after a crash.
};

/// Fails unless the log is a regular file, named by its own name.
Status check_rotatable(const std::string& path);

/// Gives the log, whose lock the caller holds, its rotated name, and deletes the rotated files that are too many.
Status set_aside(const std::string& path, std::uint64_t last_number, const Rotation& rotation);

/// Opens a log that runs share, and that none of them rotates while it writes. A full log is rotated first, unless
/// another run is writing it or it awaits recovery.
Result<Destination> open_shared(const std::string& path, const std::optional<Rotation>& rotation);

}  // namespace penstock::audit
