#pragma once

#include <memory>
#include <optional>
#include <string>

#include "policy/base/clock.hpp"
#include "policy/rules/credentials/aws_scope.hpp"
#include "proxy/credentials/aws/chunks.hpp"
#include "proxy/credentials/injection.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/message.hpp"
#include "proxy/pipeline/admit/signer.hpp"
#include "proxy/pipeline/body/held_body.hpp"
#include "proxy/pipeline/request_context.hpp"

namespace penstock::pipeline {

/// Replaces the client's SigV4 signature with ours. It takes off any aws-chunked framing, which could split a secret,
/// and puts it back as the body is sent. Outside S3 it holds the whole body, whose hash is signed.
class SigV4Signer final : public Signer, http::Source {
 public:
  SigV4Signer(http::RequestHead& request, const policy::Injection& how, const Host& host, const RequestContext& context)
      : request_(request), how_(how), host_(host), context_(context) {}

  Result<http::Source*> open(http::Source& from_client) override;
  net::Task<Result<http::Source*>> prepare(http::Source& filtered) override;
  void sign(const credentials::Injection& keys) override;

 private:
  net::Task<Result<http::Chunk>> read() override;
  Status read_claim();
  Status open_chunks(bool has_trailer);

  http::RequestHead& request_;
  const policy::Injection& how_;
  const Host& host_;
  const RequestContext& context_;
  http::Source* data_ = nullptr;
  std::unique_ptr<http::Source> unchunked_;
  http::Source* filtered_ = nullptr;
  policy::AwsScope scope_;
  std::string payload_;  // As it is signed. Empty while the hash is still to be taken.
  bool states_payload_ = false;
  std::optional<credentials::aws::ChunkEncoder> encoder_;
  std::optional<HeldBody> held_;  // Outside S3.
  std::string framed_;            // The piece last read.
};

}  // namespace penstock::pipeline
