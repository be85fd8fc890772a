#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/base/error.hpp"

namespace penstock::cli {

/// The id of the one live run that fits: that which is `named`, or any, and if a `policy` is given, one that uses it.
/// Unset if none is live and none was named.
Result<std::optional<std::string>> choose_run(const std::optional<std::string>& named,
                                              const std::optional<std::string>& policy);

/// A call of that run's admin API.
Result<std::string> call_run(const std::string& run, std::string_view method, std::string_view path,
                             std::string_view json);

}  // namespace penstock::cli
