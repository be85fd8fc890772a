#pragma once

#include <memory>
#include <string>

#include "policy/base/clock.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/codings/decoder.hpp"
#include "proxy/http/message.hpp"
#include "proxy/net/fairness/memory_budget.hpp"

namespace penstock::pipeline {

/// Buffers the start of a body, or all of it, for inspection. Reading then returns the same bytes, followed by the rest
/// and the trailers. Call the `hold` methods before reading. Borrows the source.
class HeldBody final : public http::Source {
 public:
  /// The limit applies both before and after decoding.
  static constexpr std::size_t max_size = std::size_t{8} << 20U;

  /// `content` is then decoded as the head's Content-Encoding says.
  HeldBody(http::Source& source, const http::Head& head, net::AccountPtr account, Duration idle_timeout);
  /// `content` is then the bytes as they are sent.
  HeldBody(http::Source& source, net::AccountPtr account, Duration idle_timeout, std::size_t limit = max_size)
      : source_(source), idle_timeout_(idle_timeout), limit_(limit), memory_(std::move(account)) {}

  void set_limit(std::size_t limit) { limit_ = limit; }
  /// Makes `hold_all` take its memory at once, or refuse at once.
  void expect(std::uint64_t size) { stated_size_ = size; }

  /// Buffers one more chunk. This and `hold_all` fail with `too_large`, `unscannable_body`, `overloaded` or
  /// `client_timeout`, or with the source's error.
  net::Task<Status> hold_more();
  /// Buffers the whole body. A second call does nothing.
  net::Task<Status> hold_all();

  const net::AccountPtr& account() const { return memory_.account(); }
  bool is_whole() const { return source_ended_ && !has_undecoded(); }
  /// What is held so far. Valid until more is held, or the body is read.
  std::string_view content() const { return decoder_ ? text_->content : text_->bytes; }
  /// The same once it is whole, for work that may outlast this object.
  std::shared_ptr<const std::string> share() const { return {text_, decoder_ ? &text_->content : &text_->bytes}; }

  /// Once it is whole: what is read is `content`, with no coding, or else this text.
  void replace(std::optional<std::string> text);

  net::Task<Result<http::Chunk>> read() override;

 private:
  struct Text {
    std::string bytes;
    std::string content;
  };

  Error too_large() const;
  bool has_undecoded() const { return decoder_ && (decoded_ < text_->bytes.size() || decoder_->has_output()); }
  Status receive(const Result<http::Chunk>& chunk);
  Status decode_a_little();

  http::Source& source_;
  Duration idle_timeout_;
  std::size_t limit_;
  std::uint64_t stated_size_ = 0;
  bool is_readable_ = true;
  std::unique_ptr<http::codings::Decoder> decoder_;  // Null unless it is compressed.
  net::MemoryCharge memory_;
  std::shared_ptr<Text> text_ = std::make_shared<Text>();
  // Offsets in the bytes.
  std::size_t decoded_ = 0;
  std::size_t sent_ = 0;
  bool source_ended_ = false;
};

}  // namespace penstock::pipeline
