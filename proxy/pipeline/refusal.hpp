#pragma once

#include <string>

#include "policy/base/error.hpp"
#include "proxy/http/message.hpp"

namespace penstock::pipeline {

struct Refusal {
  http::ResponseHead head;
  std::string body;
};

/// The proxy's own response, in the form that this request's client will show. The message must be masked already.
Refusal make_refusal(const Error& error, const http::RequestHead& request, std::string_view request_id);

}  // namespace penstock::pipeline
