#pragma once

#include <string>
#include <vector>

#include "policy/load/machine.hpp"
#include "policy/rules/policy.hpp"

// Which files a `match.program` stands for on this machine.
namespace penstock::policy {

struct ProgramFile {
  std::string path;  // With every link followed.
  /// Set for a file that is many programs, such as rustup. It is this one only when it is started by this name.
  std::string called;
};

/// For a name: every program of that name on the PATH, and those to which a version manager's shim there may lead.
std::vector<ProgramFile> files_of_program(const std::string& program, const Machine& machine);

/// One for each listed program that has no file, or whose file is another tool's.
std::vector<Warning> find_idle_programs(const Policy& policy, const Machine& machine);

}  // namespace penstock::policy
