#pragma once

#include <string>

#include "policy/load/machine.hpp"
#include "proxy/sandbox/files/view.hpp"

// The home directory in the default view.
namespace penstock::sandbox {

/// Makes $HOME copy-on-write and hides its non-dot entries. So too for the account's own home, if that is another.
void add_homes(View& view, const policy::Machine& machine);

/// Brings back what tools need from hidden places: the toolchains that $PATH leads to, the targets of linked dotfiles,
/// and caches that variables name. Call it once the project and the credential stores have their places.
void reveal_tools(View& view, const policy::Machine& machine);

/// Shows a file or directory that the user's own settings lead to, if it is merely out of sight.
void reveal_dotfile(View& view, const ResolvedPath& target);

/// Shows the command's own program if a path names it and it is merely out of sight.
void reveal_program(View& view, const std::string& program);

}  // namespace penstock::sandbox
