#include "proxy/pipeline/body/held_body.hpp"

#include <algorithm>

#include "proxy/net/deadline.hpp"

namespace penstock::pipeline {
namespace {

namespace codings = http::codings;

constexpr std::size_t piece_size = 64 * 1024;

Error too_large() {
  return {Reason::too_large, "this body must be read before it is passed on, so it may be at most 8 MiB", 413};
}

Error unreadable(std::string_view why) {
  return {Reason::unscannable_body, "the body cannot be read: " + std::string(why)};
}

}  // namespace

HeldBody::HeldBody(http::Source& source, const http::Head& head, std::string_view tool, Duration idle_timeout)
    : HeldBody(source, tool, idle_timeout) {
  if (!head.has_body) return;
  stated_size_ = head.content_length.value_or(0);
  const std::optional<codings::Coding> coding = codings::coding_in(head.fields, "Content-Encoding");
  is_readable_ = coding.has_value();
  if (coding && coding != codings::Coding::identity) decoder_ = codings::make_decoder(*coding);
}

Status HeldBody::receive(const Result<http::Chunk>& chunk) {
  if (!chunk) return chunk.error();
  if (bytes_.size() + chunk->data.size() > max_size) return too_large();
  bytes_ += chunk->text();
  source_ended_ = chunk->last;
  if (source_ended_) trailers() = std::move(source_.trailers());
  return {};
}

Status HeldBody::decode_a_little() {
  std::string_view input = std::string_view(bytes_).substr(decoded_);
  const std::size_t size = content_.size();
  // Room in step with the input, or a body that comes a byte at a time would have 64 KiB cleared for each.
  content_.resize(size + (decoder_->has_output() ? piece_size : std::min(piece_size, 256 + 4 * input.size())));
  const Result<std::span<char>> text = decoder_->decode(input, std::span(content_).subspan(size));
  content_.resize(size + (text ? text->size() : 0));
  decoded_ = bytes_.size() - input.size();
  if (!text) return unreadable(text.error().message);
  return content_.size() > max_size ? too_large() : Status();
}

net::Task<Status> HeldBody::hold_more() {
  if (!is_readable_) co_return unreadable("its encoding is not just one of gzip, deflate, br and zstd");
  if (!source_ended_ && !has_undecoded()) {
    const std::optional<Result<http::Chunk>> chunk = co_await net::within(idle_timeout_, source_.read());
    if (!chunk) co_return Error{Reason::client_timeout, "the body stalled for longer than upstream.timeouts.idle"};
    if (Status taken = receive(*chunk); !taken) co_return taken;
  }
  if (has_undecoded()) {
    if (Status decoded = decode_a_little(); !decoded) co_return decoded;
  }
  if (decoder_ && is_whole() && !decoder_->is_complete()) {
    co_return unreadable("it ends before its compressed data does");
  }
  co_return quota_.cover(tool_, bytes_.capacity() + (decoder_ ? content_.capacity() + decoder_->footprint() : 0));
}

net::Task<Status> HeldBody::hold_all() {
  if (stated_size_ > max_size) co_return too_large();
  while (!is_whole()) {
    const Status held = co_await hold_more();
    if (!held) co_return held;
  }
  co_return Status();
}

net::Task<Result<http::Chunk>> HeldBody::read() {
  if (sent_ < bytes_.size() || source_ended_) {
    const std::span<char> piece = std::span(bytes_).subspan(sent_, std::min(piece_size, bytes_.size() - sent_));
    sent_ += piece.size();
    co_return http::Chunk{piece, source_ended_ && sent_ == bytes_.size()};
  }
  const Result<http::Chunk> chunk = co_await source_.read();
  if (chunk && chunk->last) trailers() = std::move(source_.trailers());
  co_return chunk;
}

}  // namespace penstock::pipeline
