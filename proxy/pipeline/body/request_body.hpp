#pragma once

#include "policy/rules/credentials/credential.hpp"
#include "proxy/http/body.hpp"
#include "proxy/pipeline/request_fields.hpp"

namespace penstock::pipeline {

/// A request's body, without trailers that could bypass the policy, such as a method override.
class RequestBody final : public http::Source {
 public:
  RequestBody(http::Source& source, const policy::Credential* credential) : source_(source), credential_(credential) {}

  net::Task<Result<http::Chunk>> read() override {
    Result<http::Chunk> chunk = co_await source_.read();
    ended_ = !chunk || chunk->last;
    if (chunk && chunk->last && !source_.trailers().empty()) {
      trailers() = std::move(source_.trailers());
      remove_late_claims(trailers(), credential_);
    }
    co_return chunk;
  }

  bool has_ended() const { return ended_; }

 private:
  http::Source& source_;
  const policy::Credential* credential_;
  bool ended_ = false;
};

}  // namespace penstock::pipeline
