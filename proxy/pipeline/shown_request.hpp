#pragma once

#include "policy/redaction/matcher.hpp"
#include "proxy/approvals/request.hpp"
#include "proxy/pipeline/destination.hpp"
#include "proxy/pipeline/held_body.hpp"

namespace penstock::pipeline {

/// What a request says, masked for a person: the screen may have let secrets pass. The body is held whole.
approvals::Request as_shown(const http::RequestHead& request, const Destination& destination, HeldBody& body,
                            const redaction::Matcher& secrets);

}  // namespace penstock::pipeline
