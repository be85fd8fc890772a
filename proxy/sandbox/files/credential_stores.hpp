#pragma once

#include "policy/load/machine.hpp"
#include "proxy/sandbox/files/token_filter.hpp"
#include "proxy/sandbox/files/view.hpp"

// The places where programs keep the user's keys and logins.
namespace penstock::sandbox {

/// Hides each store, whether or not it exists yet: in every home, and wherever a variable has moved it.
void hide_credential_stores(View& view, const policy::Machine& machine);

/// Shows the visible files that mix settings with tokens, such as .npmrc, without the tokens.
void filter_settings_files(View& view, const policy::Machine& machine);
void filter_file(View& view, const ResolvedPath& file, Syntax syntax);

}  // namespace penstock::sandbox
