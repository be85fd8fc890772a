#pragma once

#include <string>

#include "proxy/http/body.hpp"
#include "proxy/net/fairness/memory_budget.hpp"
#include "proxy/pipeline/scan/compressed_scan.hpp"

namespace penstock::pipeline {

/// Filters a compressed body. It passes on the original bytes once the text that they decode to has been scanned. A
/// finding fails the read, unless `hold` has masked it.
class CompressedBody final : public http::Source {
 public:
  static constexpr std::size_t max_held = std::size_t{8} << 20U;

  /// With `is_grpc` the coding is that of each message.
  CompressedBody(http::Source& source, const http::Head& head, SecretFilter& filter, Content content,
                 http::codings::Coding coding, bool is_grpc);

  /// Call this before the head is sent. It buffers the body, masks any finding, and updates the head. A body that is
  /// longer than max_held, or whose sender may be waiting for an answer, is left to stream.
  net::Task<Status> hold(http::Head& head, Duration idle_timeout);
  /// Ends when there is something to read. It may be cancelled.
  net::Task<Status> fill();
  net::Task<Result<http::Chunk>> read() override;

 private:
  net::Task<Status> advance();
  Status receive(const Result<http::Chunk>& chunk);
  Status decode_a_little();
  Status conclude();
  Status judge();
  Status cannot_scan(Error error);
  net::Task<Status> encode_masked();

  std::uint64_t received() const { return dropped_ + bytes_.size(); }
  bool has_undecoded() const { return !given_up_ && (decoded_ < received() || scan_.decoder().has_output()); }
  std::uint64_t sendable() const { return finished_ || only_logs_ ? received() : scan_.cleared(); }

  http::Source& source_;
  SecretFilter& filter_;
  Content content_;
  CompressedScan scan_;
  net::MemoryCharge memory_;
  std::string bytes_;
  // Offsets in the body.
  std::uint64_t dropped_ = 0;  // Where bytes_ begins.
  std::uint64_t sent_ = 0;
  std::uint64_t decoded_ = 0;

  bool has_length_;
  bool is_grpc_;
  bool only_logs_;
  bool given_up_ = false;  // Only under `log`.
  bool holding_ = false;
  bool source_ended_ = false;
  bool finished_ = false;
};

}  // namespace penstock::pipeline
