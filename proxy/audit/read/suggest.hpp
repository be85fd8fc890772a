#pragma once

#include <string>

#include "policy/base/error.hpp"
#include "proxy/audit/read/filter.hpp"
#include "proxy/audit/read/logs.hpp"

namespace penstock::reports {

/// A policy, in printable YAML, that allows the logs' traffic and little else. It has been loaded once, as a check.
/// `with_refused` also allows what was refused for want of an allow rule.
Result<std::string> suggest(const Logs& logs, const Filter& filter, bool with_refused);

}  // namespace penstock::reports
