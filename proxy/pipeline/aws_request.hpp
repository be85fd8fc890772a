#pragma once

#include <memory>
#include <optional>
#include <string>

#include "policy/aws_scope.hpp"
#include "policy/types/clock.hpp"
#include "proxy/credentials/aws/chunks.hpp"
#include "proxy/credentials/injection.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/message.hpp"
#include "proxy/pipeline/held_body.hpp"

namespace penstock::pipeline {

/// Takes one request from the client's SigV4 signature to ours, with the screen in between: `open`, screen `data()`,
/// `prepare`, `sign`, then send this as the body. Borrows the request and the bodies.
class AwsRequest final : public http::Source {
 public:
  AwsRequest(http::RequestHead& request, http::Source& from_client) : request_(request), data_(&from_client) {}

  /// Removes the client's signature, and makes the head describe `data()`.
  Status open(const policy::Injection& how, const Host& host);
  /// The body without any aws-chunked framing, which could otherwise split a secret.
  http::Source& data() { return *data_; }
  /// Outside S3, takes in the whole body, since its hash is signed.
  net::Task<Status> prepare(http::Source& screened, std::string_view tool, Duration idle_timeout);
  void sign(const credentials::Injection& keys, WallTime now);
  net::Task<Result<http::Chunk>> read() override;

 private:
  Status open_chunks(bool has_trailer);

  http::RequestHead& request_;
  http::Source* data_;
  std::unique_ptr<http::Source> unchunked_;
  http::Source* screened_ = nullptr;
  policy::AwsScope scope_;
  std::string payload_;  // As it is signed. Empty while the hash is still to be taken.
  bool states_payload_ = false;
  std::optional<credentials::aws::ChunkEncoder> encoder_;
  std::optional<HeldBody> held_;  // Outside S3.
  std::string framed_;            // The piece last read.
};

}  // namespace penstock::pipeline
