#pragma once

#include <array>
#include <cstdint>
#include <ctime>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/sandbox/files/view.hpp"

// The search of a project for what could run outside the sandbox.
namespace penstock::sandbox {

inline constexpr std::array<std::string_view, 9> settings_names{".vscode", ".idea", ".claude",   ".codex", ".gemini",
                                                                ".cursor", ".zed",  ".mcp.json", ".envrc"};

/// The `.git` entries and the settings of editors and agents in a directory and so many levels below it. It is quick in
/// a project of any size, since it looks at no more than 200 directories.
std::vector<std::string> find_settings(const std::string& directory, int levels_below);

/// The settings and the git repositories beneath `root` that were writable and have changed since that time, and the
/// changed directories that cannot be searched. `known_repositories` are git directories that were protected.
std::set<std::string> find_changed_settings(const std::string& root, const View& view,
                                            const std::set<std::string>& known_repositories, std::timespec since);

/// Tells a file from one that later takes its name, even with its inode number. All zeros if there is no such file.
using FileIdentity = std::array<std::uint64_t, 3>;
FileIdentity identity_of(const std::string& path);

}  // namespace penstock::sandbox
