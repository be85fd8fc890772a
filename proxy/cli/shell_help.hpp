#pragma once

#include <span>
#include <string>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

// The completions and the man page come from the definitions that parse the command line, so they cannot go stale.
namespace penstock::cli {

/// What the last of `words`, which follow the program's name, may become: a line each, with any help after a tab. No
/// line stands for any file, and the one line ":command" for any program.
std::string completions(const CLI::App& app, std::span<char*> words);

/// The man page's list of commands and options, in roff.
std::string manual_entries(const CLI::App& app);

}  // namespace penstock::cli
