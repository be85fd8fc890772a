#pragma once

#include "proxy/cli/commands.hpp"

namespace penstock::cli {

/// Checks what `run` and `serve` need on this machine, or only the one that `options.run.command` names.
Exit doctor(const Options& options);

}  // namespace penstock::cli
