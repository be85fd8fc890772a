#pragma once

#include <memory>

#include "proxy/pipeline/operation_check.hpp"

namespace penstock::pipeline {

/// Holds only a push's commands, so that its pack streams.
std::unique_ptr<OperationCheck> make_git_check(BindingRules rules, const http::RequestHead& request,
                                               Duration idle_timeout);

}  // namespace penstock::pipeline
