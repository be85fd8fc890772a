#pragma once

#include <string>

#include <boost/json/object.hpp>

#include "policy/base/error.hpp"
#include "proxy/cli/commands.hpp"

namespace penstock::cli {

/// Prints the admin API's reply as it came with --json, and otherwise through `print`; or says why there is none.
Exit show_reply(const Options& options, const Result<std::string>& reply, void (*print)(const boost::json::object&));

}  // namespace penstock::cli
