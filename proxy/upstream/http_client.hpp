#pragma once

#include <cstddef>
#include <string>

#include "policy/base/error.hpp"
#include "policy/rules/url.hpp"
#include "proxy/http/message.hpp"
#include "proxy/net/task.hpp"

namespace penstock::upstream {

class Connector;

/// Host and Content-Length are added, and User-Agent if there is none.
struct HttpRequest {
  std::string method = "GET";
  std::string url;  // May have a query.
  http::Fields fields;
  std::string body;
};

struct HttpResponse {
  int status = 0;
  http::Fields fields;
  std::string body;

  bool ok() const { return status / 100 == 2; }
};

inline constexpr std::size_t max_http_response_size = 1024 * 1024;

enum class Plaintext { loopback_only, anywhere };

/// The head as it will be sent. A field may hold what an issuer or a file supplied, so nothing is taken on trust.
Result<http::RequestHead> head_for(const HttpRequest& request, const policy::Url& url);

/// One request of the proxy's own, on a new connection, to a service that the policy names. That may have a private
/// address. Any status is a success and no redirect is followed. Only connecting has a time limit: race it with one.
net::Task<Result<HttpResponse>> send_request(Connector& connector, HttpRequest request, Plaintext plaintext);

}  // namespace penstock::upstream
