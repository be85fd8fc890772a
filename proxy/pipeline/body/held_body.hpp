#pragma once

#include <memory>
#include <string>

#include "policy/base/clock.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/codings/decoder.hpp"
#include "proxy/http/message.hpp"
#include "proxy/pipeline/body/memory_quota.hpp"

namespace penstock::pipeline {

/// Buffers the start of a body, or all of it, for inspection. Reading then returns the same bytes, followed by the rest
/// and the trailers. Call the `hold` methods before reading. Borrows the source and the tool.
class HeldBody final : public http::Source {
 public:
  /// The limit applies both before and after decoding.
  static constexpr std::size_t max_size = std::size_t{8} << 20U;

  /// `content` is then decoded as the head's Content-Encoding says.
  HeldBody(http::Source& source, const http::Head& head, std::string_view tool, Duration idle_timeout);
  /// `content` is then the bytes as they are sent.
  HeldBody(http::Source& source, std::string_view tool, Duration idle_timeout)
      : source_(source), tool_(tool), idle_timeout_(idle_timeout) {}

  /// Buffers one more chunk. This and `hold_all` fail with `too_large`, `unscannable_body`, `overloaded` or
  /// `client_timeout`, or with the source's error.
  net::Task<Status> hold_more();
  /// Buffers the whole body. A second call does nothing.
  net::Task<Status> hold_all();

  /// The tool whose memory quota the buffer counts against.
  std::string_view tool() const { return tool_; }
  bool is_whole() const { return source_ended_ && !has_undecoded(); }
  /// What is held so far. Valid until more is held, or the body is read.
  std::string_view content() const { return decoder_ ? content_ : bytes_; }

  net::Task<Result<http::Chunk>> read() override;

 private:
  bool has_undecoded() const { return decoder_ && (decoded_ < bytes_.size() || decoder_->has_output()); }
  Status receive(const Result<http::Chunk>& chunk);
  Status decode_a_little();

  http::Source& source_;
  std::string_view tool_;
  Duration idle_timeout_;
  std::uint64_t stated_size_ = 0;
  bool is_readable_ = true;
  std::unique_ptr<http::codings::Decoder> decoder_;  // Null unless it is compressed.
  MemoryQuota quota_;
  std::string bytes_;
  std::string content_;
  // Offsets in bytes_.
  std::size_t decoded_ = 0;
  std::size_t sent_ = 0;
  bool source_ended_ = false;
};

}  // namespace penstock::pipeline
