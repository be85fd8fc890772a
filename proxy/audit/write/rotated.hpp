#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace penstock::audit {

/// The name that the log at `path` takes when it is rotated with this `seq` on its last line.
std::string rotated_name(const std::string& path, std::uint64_t last_number);

/// The rotated files of the log at `path`, oldest first.
std::vector<std::string> rotated_files(const std::string& path);

}  // namespace penstock::audit
