#pragma once

#include <string>

#include "proxy/http/body.hpp"
#include "proxy/pipeline/allowance.hpp"
#include "proxy/pipeline/coded_scan.hpp"

namespace penstock::pipeline {

/// A compressed body as it leaves the screen: the bytes that were sent, each once what it decodes to has been cleared.
/// A finding fails the read, unless `hold` could mask it.
class CodedBody final : public http::Source {
 public:
  static constexpr std::size_t max_held = std::size_t{8} << 20U;

  /// With `is_grpc` the coding is that of each message.
  CodedBody(http::Source& source, const http::Head& head, Screen& screen, Nature nature, http::codings::Coding coding,
            bool is_grpc);

  /// Before the head is sent: takes in the whole body, and if it has a finding, masks it and mends the head. It leaves
  /// a body to stream if that is longer than max_held, or may be waiting for an answer.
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
  bool is_turn_over(std::size_t work);

  std::uint64_t received() const { return dropped_ + bytes_.size(); }
  bool has_undecoded() const { return !given_up_ && (decoded_ < received() || scan_.decoder().has_output()); }
  std::uint64_t sendable() const { return finished_ || only_logs_ ? received() : scan_.cleared(); }

  http::Source& source_;
  Screen& screen_;
  Nature nature_;
  CodedScan scan_;
  Allowance allowance_;
  std::string bytes_;
  // Offsets in the body.
  std::uint64_t dropped_ = 0;  // Where bytes_ begins.
  std::uint64_t sent_ = 0;
  std::uint64_t decoded_ = 0;

  std::size_t work_this_turn_ = 0;
  bool has_length_;
  bool is_grpc_;
  bool only_logs_;
  bool given_up_ = false;  // Only under `log`.
  bool holding_ = false;
  bool source_ended_ = false;
  bool finished_ = false;
};

}  // namespace penstock::pipeline
