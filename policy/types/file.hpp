#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "policy/types/error.hpp"

namespace penstock {

/// The whole of a file or pipe. The error names the path and the cause.
Result<std::string> read_file(const std::string& path, std::size_t max_size);

/// Writes and syncs a file beside `path`, then renames it, so that no reader or crash sees half of it.
Status replace_file(const std::string& path, std::string_view content, unsigned mode);

/// Fails if anything has that name, even a broken link. Leaves nothing behind if it cannot write all of it.
Status create_file(const std::string& path, std::string_view content, unsigned mode);

/// Makes a directory and its missing parents, open to their owner alone. One that exists stays as it is.
Status make_private_directory(const std::string& path);

/// $XDG_STATE_HOME/penstock, else ~/.local/state/penstock. It may not exist yet.
Result<std::string> state_directory();

/// "cannot ACTION PATH: CAUSE", with the cause that errno holds.
Error file_error(std::string_view action, std::string_view path);

}  // namespace penstock
