#pragma once

#include <optional>

#include "proxy/http/body.hpp"
#include "proxy/http/grpc.hpp"
#include "proxy/pipeline/screen.hpp"

namespace penstock::pipeline {

/// A stream that pauses in mid-word may be waiting for an answer to the bytes that are held.
inline constexpr Duration longest_hold = std::chrono::seconds(1);

/// A body that is not compressed, as it leaves the screen.
class PlainBody final : public http::Source {
 public:
  /// With `has_messages` the body is framed as gRPC's is, and nothing is held past the end of a message.
  PlainBody(http::Source& source, const http::Head& head, Screen& screen, Nature nature, bool has_messages)
      : source_(source), screen_(screen), scanner_(screen.new_scanner(nature)), has_length_(head.content_length) {
    if (has_messages) grpc_.emplace();
  }

  net::Task<Result<http::Chunk>> read() override;

 private:
  Status scan(const Result<http::Chunk>& chunk);
  Status release();

  http::Source& source_;
  Screen& screen_;
  redaction::Scanner scanner_;
  bool has_length_;
  std::optional<http::GrpcFraming> grpc_;
  std::string_view released_;  // These two are scanned, and go out in this order.
  std::string_view front_;
  bool at_end_ = false;
};

}  // namespace penstock::pipeline
