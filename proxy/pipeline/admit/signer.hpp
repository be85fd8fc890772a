#pragma once

#include "proxy/credentials/injection.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/message.hpp"

namespace penstock::pipeline {

/// Puts one kind of credential on one request, which it borrows. The methods are called in order, and the body passes
/// through the secret filter between the first two.
class Signer {
 public:
  virtual ~Signer() = default;

  /// Removes the client's own signature, and gives the body to filter.
  virtual Result<http::Source*> open(http::Source& from_client) { return &from_client; }
  /// Does all that needs the body, before anything is dialled, and gives the body to send.
  virtual net::Task<Result<http::Source*>> prepare(http::Source& filtered) { co_return &filtered; }
  /// Called for each attempt to send.
  virtual void sign(const credentials::Injection& injection) = 0;
};

}  // namespace penstock::pipeline
