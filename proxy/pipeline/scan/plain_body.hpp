#pragma once

#include <optional>

#include "proxy/http/body.hpp"
#include "proxy/http/grpc.hpp"
#include "proxy/pipeline/scan/secret_filter.hpp"

namespace penstock::pipeline {

/// How long a silent stream's held bytes wait. The sender may expect an answer to them before it sends more.
inline constexpr Duration longest_hold = std::chrono::seconds(1);

/// A body that is not compressed, as it leaves the filter.
class PlainBody final : public http::Source {
 public:
  /// With `has_messages` the body is framed as gRPC's is, and nothing is held past the end of a message.
  PlainBody(http::Source& source, const http::Head& head, SecretFilter& filter, Content content, bool has_messages)
      : source_(source), filter_(filter), scanner_(filter.new_scanner(content)), has_length_(head.content_length) {
    if (has_messages) grpc_.emplace();
  }

  net::Task<Result<http::Chunk>> read() override;

 private:
  Status scan(const Result<http::Chunk>& chunk);
  Status release();

  http::Source& source_;
  SecretFilter& filter_;
  redaction::Scanner scanner_;
  bool has_length_;
  std::optional<http::GrpcFraming> grpc_;
  std::string_view released_;  // These two are scanned, and go out in this order.
  std::string_view front_;
  bool at_end_ = false;
};

}  // namespace penstock::pipeline
