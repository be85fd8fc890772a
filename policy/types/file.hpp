#pragma once

#include <cstddef>
#include <string>

#include "policy/types/error.hpp"

namespace penstock {

/// The whole of a file or pipe. The error names the path and the cause.
Result<std::string> read_file(const std::string& path, std::size_t max_size);

}  // namespace penstock
