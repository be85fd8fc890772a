#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <sys/stat.h>

#include "policy/load/machine.hpp"
#include "policy/rules/tool.hpp"
#include "proxy/sandbox/programs/caller.hpp"

namespace penstock::sandbox {

/// The files by which a run's processes enter its tools, as they were before the command started.
class ProgramTable {
 public:
  struct Entry {
    std::string name;  // As the policy has it.
    std::size_t tool;
    std::vector<std::size_t> starters;  // The tools that may enter by it.
    struct stat file;
    std::string path;  // These two are as in ProgramFile.
    std::string called;
    bool only_narrows;  // Its tool has no credential, and no rule that the run's own tool lacks.
  };

  /// The run's own tool comes first, and no program leads to it.
  ProgramTable(std::span<const policy::Tool> tools, const policy::Machine& machine);

  const std::vector<std::string>& tool_names() const { return names_; }
  bool has_way_out_of(std::size_t tool) const;
  /// Null unless a process of that tool enters another by starting this file under this name.
  const Entry* find(std::size_t from, const struct stat& file, std::string_view called) const;
  /// Likewise, for a file that is now in the place of a listed one.
  const Entry* find_changed(std::size_t from, const struct stat& file, std::string_view called,
                            const Caller& caller) const;

 private:
  std::vector<std::string> names_;
  std::vector<Entry> entries_;
};

}  // namespace penstock::sandbox
