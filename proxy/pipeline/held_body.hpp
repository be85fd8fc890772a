#pragma once

#include <memory>
#include <string>

#include "policy/types/clock.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/codings/decoder.hpp"
#include "proxy/http/message.hpp"
#include "proxy/pipeline/allowance.hpp"

namespace penstock::pipeline {

/// A body of which the start, or all, is taken in to be looked at. Reading it then gives the very same bytes, followed
/// by the rest and the trailers. Hold first, then read. Borrows the source and the tool.
class HeldBody final : public http::Source {
 public:
  /// Both as it is sent and decoded.
  static constexpr std::size_t max_size = std::size_t{8} << 20U;

  /// `content` is then decoded as the head's Content-Encoding says.
  HeldBody(http::Source& source, const http::Head& head, std::string_view tool, Duration idle_timeout);
  /// `content` is then the bytes as they are sent.
  HeldBody(http::Source& source, std::string_view tool, Duration idle_timeout)
      : source_(source), tool_(tool), idle_timeout_(idle_timeout) {}

  /// Takes a step towards `is_whole`. These two fail with `too_large`, `unscannable_body`, `overloaded` or
  /// `client_timeout`, or as the source does.
  net::Task<Status> hold_more();
  /// May be called again.
  net::Task<Status> hold_all();

  /// Whose share of memory it takes.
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
  Allowance allowance_;
  std::string bytes_;
  std::string content_;
  // Offsets in bytes_.
  std::size_t decoded_ = 0;
  std::size_t sent_ = 0;
  bool source_ended_ = false;
};

}  // namespace penstock::pipeline
