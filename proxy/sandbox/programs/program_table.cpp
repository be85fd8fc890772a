#include "proxy/sandbox/programs/program_table.hpp"

#include <algorithm>

#include <fcntl.h>

#include "policy/load/program_files.hpp"
#include "proxy/sandbox/programs/labels.hpp"

namespace penstock::sandbox {
namespace {

/// An overlay gives a file another device, and may change the top of its inode number. Nobody can choose a file's
/// ctime, so one that the sandbox wrote, or wrote over, differs in that.
bool are_one_file(const struct stat& a, const struct stat& b) {
  const auto identity = [](const struct stat& file) {
    return std::tuple(static_cast<std::uint32_t>(file.st_ino), file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
  };
  return identity(a) == identity(b);
}

bool narrows(const policy::Tool& tool, const policy::Tool& own) {
  return tool.enforce && std::ranges::all_of(tool.allow, [&](const policy::Rule& rule) {
           return !rule.credential && std::ranges::any_of(own.allow, [&](const policy::Rule& other) {
             return other.location.to_string() == rule.location.to_string();
           });
         });
}

}  // namespace

ProgramTable::ProgramTable(std::span<const policy::Tool> tools, const policy::Machine& machine) {
  for (const policy::Tool& tool : tools) names_.push_back(tool.name);
  for (std::size_t tool = own_tool + 1; tool < tools.size(); ++tool) {
    for (const policy::Match& match : tools[tool].matches) {
      std::vector<std::size_t> starters{own_tool};
      for (std::size_t other = own_tool + 1; other < tools.size(); ++other) {
        if (other != tool && std::ranges::count(match.under, names_[other]) != 0) starters.push_back(other);
      }
      for (const std::string& program : match.programs) {
        for (const auto& [path, called] : policy::files_of_program(program, machine)) {
          if (struct stat file{}; ::stat(path.c_str(), &file) == 0)
            entries_.push_back({program, tool, starters, file, path, called, narrows(tools[tool], tools[own_tool])});
        }
      }
    }
  }
}

bool ProgramTable::has_way_out_of(std::size_t tool) const {
  return std::ranges::any_of(entries_,
                             [&](const Entry& entry) { return std::ranges::count(entry.starters, tool) != 0; });
}

const ProgramTable::Entry* ProgramTable::find(std::size_t from, const struct stat& file,
                                              std::string_view called) const {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return are_one_file(entry.file, file) && (entry.called.empty() || entry.called == called) &&
           std::ranges::count(entry.starters, from) != 0;
  });
  return found == entries_.end() ? nullptr : &*found;
}

const ProgramTable::Entry* ProgramTable::find_changed(std::size_t from, const struct stat& file,
                                                      std::string_view called, const Caller& caller) const {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    if (last_name_in(entry.name) != called || std::ranges::count(entry.starters, from) == 0) return false;
    const std::optional<struct stat> there = caller.file_at(AT_FDCWD, entry.path);
    return there && are_one_file(*there, file);
  });
  return found == entries_.end() ? nullptr : &*found;
}

}  // namespace penstock::sandbox
