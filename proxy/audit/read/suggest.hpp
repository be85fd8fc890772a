#pragma once

#include <span>
#include <string>

#include "policy/base/error.hpp"
#include "policy/rules/tool.hpp"
#include "proxy/audit/read/filter.hpp"
#include "proxy/audit/read/logs.hpp"

namespace penstock::reports {

/// A policy, in printable YAML, that allows the logs' traffic and little else. It has been loaded once, as a check.
/// `with_refused` also allows what was refused for want of an allow rule. The tools of a run are all written, with
/// their `match.program`.
Result<std::string> suggest(const Logs& logs, const Filter& filter, bool with_refused,
                            std::span<const policy::Tool> run_tools = {});

}  // namespace penstock::reports
