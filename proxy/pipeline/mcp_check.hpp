#pragma once

#include <memory>

#include "proxy/pipeline/operation_check.hpp"

namespace penstock::pipeline {

/// For MCP over streamable HTTP. Every rule must permit every message.
std::unique_ptr<OperationCheck> make_mcp_check(BindingRules rules, const http::RequestHead& request,
                                               Duration idle_timeout);

}  // namespace penstock::pipeline
