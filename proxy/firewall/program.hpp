#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"

namespace penstock::firewall {

/// Whether $PATH, /usr/sbin or /sbin has the program.
bool is_installed(std::string_view program);

/// Runs the program of that name from those directories, and returns its stdout.
Result<std::string> run_program(std::vector<std::string> command, std::string_view input = {});

}  // namespace penstock::firewall
