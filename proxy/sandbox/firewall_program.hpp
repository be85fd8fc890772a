#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/types/error.hpp"

namespace penstock::sandbox::firewall {

/// Whether $PATH, /usr/sbin or /sbin has the program.
bool is_installed(std::string_view program);

/// Runs a program, with no shell, and returns its stdout. If it fails, the error quotes its stderr.
Result<std::string> run_program(std::vector<std::string> command, std::string_view input = {});

}  // namespace penstock::sandbox::firewall
