#pragma once

#include <string>

#include "policy/base/error.hpp"
#include "proxy/http/message.hpp"

namespace penstock::pipeline {

/// In lower case and without parameters. Empty if the head names none.
std::string media_type_of(const http::Head& head);

/// The media type of a request that a protocol check reads. Fails if the head could make the upstream decode the body
/// differently from the proxy.
Result<std::string> sure_media_type_of(const http::RequestHead& request);

}  // namespace penstock::pipeline
