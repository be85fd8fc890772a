#pragma once

#include <memory>

#include "proxy/pipeline/operation_check.hpp"

namespace penstock::pipeline {

/// For GraphQL over HTTP. Every rule must permit every operation of every document.
std::unique_ptr<OperationCheck> make_graphql_check(BindingRules rules, const http::RequestHead& request,
                                                   Duration idle_timeout);

}  // namespace penstock::pipeline
