#pragma once

#include "policy/rules/tool.hpp"
#include "proxy/sandbox/files/view.hpp"

namespace penstock::sandbox {

/// Applies the tool's `files`, whose globs are relative to `base` and may match nothing, and then the flags, whose
/// paths must exist. For one path, the flags win over the policy, and within each `hide` wins over `writable` over
/// `read_only`.
Status apply_file_rules(View& view, const policy::FileRules& of_tool, const std::string& base,
                        const policy::FileRules& flags);

}  // namespace penstock::sandbox
