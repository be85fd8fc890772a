#pragma once

#include <array>
#include <cstdint>
#include <ctime>
#include <set>
#include <string>
#include <string_view>

#include "proxy/sandbox/files/view.hpp"

// The search of a project, after a run, for what could run outside the sandbox.
namespace penstock::sandbox {

/// Whether editors, agents or the shell act on a file or directory of this name when they open its project.
bool is_settings_name(std::string_view name);

/// The settings and the git repositories beneath `root` that were writable and have changed since that time, and the
/// changed directories that cannot be searched. `known_repositories` are git directories that were protected.
std::set<std::string> find_changed_settings(const std::string& root, const View& view,
                                            const std::set<std::string>& known_repositories, std::timespec since);

/// Tells a file from one that later takes its name, even with its inode number. All zeros if there is no such file.
using FileIdentity = std::array<std::uint64_t, 3>;
FileIdentity identity_of(const std::string& path);

}  // namespace penstock::sandbox
