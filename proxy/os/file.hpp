#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock {

/// The whole of a file or pipe. The error names the path and the cause.
Result<std::string> read_file(const std::string& path, std::size_t max_size);
/// The same from an open file's position on. `name` is for errors.
Result<std::string> read_rest(const Descriptor& file, std::string_view name, std::size_t max_size);

bool write_all(const Descriptor& file, std::string_view bytes);

/// Writes and syncs a file beside `path`, then renames it, so that no reader or crash sees half of it.
Status replace_file(const std::string& path, std::string_view content, unsigned mode);

/// Fails if anything has that name, even a broken link. Leaves nothing behind if it cannot write all of it.
Status create_file(const std::string& path, std::string_view content, unsigned mode);

/// Makes a directory and its missing parents, open to their owner alone. One that exists stays as it is.
Status make_private_directory(const std::string& path);

/// The home directory in the user's account, whatever $HOME says. Empty if there is none.
std::string account_home();

/// $XDG_STATE_HOME/penstock, else ~/.local/state/penstock. It may not exist yet.
Result<std::string> state_directory();

/// Whether `path` is `directory` or lies beneath it. Both are absolute and have no `.`, `..` or trailing slash.
bool is_within(std::string_view path, std::string_view directory);
/// The path with every link followed. Empty if it leads nowhere.
std::string real_path(const std::string& path);
/// The names in a directory, sorted. Empty if it cannot be read.
std::vector<std::string> names_in(const std::string& directory);

/// "cannot ACTION PATH: CAUSE", with the cause that errno holds.
Error file_error(std::string_view action, std::string_view path);

}  // namespace penstock
