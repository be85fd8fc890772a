#pragma once

#include "proxy/http/message.hpp"

namespace penstock::http {

/// Over HTTP/2, git with libcurl 7.88 (Debian 12) hangs if a stream's window runs out within the last 2 KiB of a pack,
/// and fails on HTTP_1_1_REQUIRED. So the first request of a push ends its connection, and the next one gets HTTP/1.1.
inline bool opens_git_push_over_http_2(const RequestHead& request) {
  return request.version == Version::http_2 && request.target.ends_with("/info/refs?service=git-receive-pack") &&
         request.fields.find("user-agent").value_or("").starts_with("git/");
}

}  // namespace penstock::http
