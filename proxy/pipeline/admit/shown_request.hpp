#pragma once

#include "policy/redaction/matcher.hpp"
#include "proxy/approvals/request.hpp"
#include "proxy/pipeline/body/held_body.hpp"
#include "proxy/pipeline/destination.hpp"

namespace penstock::pipeline {

/// The request as an approver sees it. Secrets are masked, even if the rule lets them pass. The body must be buffered.
approvals::Request as_shown(const http::RequestHead& request, const Destination& destination, HeldBody& body,
                            const redaction::Matcher& secrets);

}  // namespace penstock::pipeline
