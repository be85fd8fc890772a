#include "proxy/pipeline/body/held_body.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::pipeline {
namespace {

namespace codings = http::codings;

constexpr std::size_t piece_size = 64 * 1024;

Error unreadable(std::string_view why) {
  return {Reason::unscannable_body, "the body cannot be read: " + std::string(why)};
}

}  // namespace

HeldBody::HeldBody(http::Source& source, const http::Head& head, net::AccountPtr account, Duration idle_timeout)
    : HeldBody(source, std::move(account), idle_timeout) {
  if (!head.has_body) return;
  stated_size_ = head.content_length.value_or(0);
  const std::optional<codings::Coding> coding = codings::coding_in(head.fields, "Content-Encoding");
  is_readable_ = coding.has_value();
  if (coding && coding != codings::Coding::identity) decoder_ = codings::make_decoder(*coding);
}

Error HeldBody::too_large() const {
  return {Reason::too_large,
          fmt::format("this body must be read before it is passed on, so it may be at most {} MiB", limit_ >> 20U),
          413};
}

Status HeldBody::receive(const Result<http::Chunk>& chunk) {
  if (!chunk) return chunk.error();
  if (text_->bytes.size() + chunk->data.size() > limit_) return too_large();
  text_->bytes += chunk->text();
  source_ended_ = chunk->last;
  if (source_ended_) trailers() = std::move(source_.trailers());
  return {};
}

Status HeldBody::decode_a_little() {
  std::string_view input = std::string_view(text_->bytes).substr(decoded_);
  const std::size_t size = text_->content.size();
  // Room in step with the input, or a body that comes a byte at a time would have 64 KiB cleared for each.
  text_->content.resize(size + (decoder_->has_output() ? piece_size : std::min(piece_size, 256 + 4 * input.size())));
  const Result<std::span<char>> text = decoder_->decode(input, std::span(text_->content).subspan(size));
  text_->content.resize(size + (text ? text->size() : 0));
  decoded_ = text_->bytes.size() - input.size();
  if (!text) return unreadable(text.error().message);
  return text_->content.size() > limit_ ? too_large() : Status();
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
  co_await net::Loop::current().checkpoint();
  co_return co_await memory_.reserve(text_->bytes.capacity() +
                                     (decoder_ ? text_->content.capacity() + decoder_->footprint() : 0));
}

net::Task<Status> HeldBody::hold_all() {
  if (is_whole()) co_return Status();
  if (stated_size_ > limit_) co_return too_large();
  if (Status room = co_await memory_.reserve(stated_size_); !room) co_return room;
  text_->bytes.reserve(stated_size_);
  while (!is_whole()) {
    const Status held = co_await hold_more();
    if (!held) co_return held;
  }
  co_return Status();
}

void HeldBody::replace(std::optional<std::string> text) {
  if (text || decoder_) text_->bytes = text ? std::move(*text) : std::move(text_->content);
  text_->content = {};
  decoder_.reset();
  stated_size_ = text_->bytes.size();
  memory_.set(text_->bytes.capacity());
}

net::Task<Result<http::Chunk>> HeldBody::read() {
  if (sent_ < text_->bytes.size() || source_ended_) {
    const std::span<char> piece =
        std::span(text_->bytes).subspan(sent_, std::min(piece_size, text_->bytes.size() - sent_));
    sent_ += piece.size();
    co_return http::Chunk{piece, source_ended_ && sent_ == text_->bytes.size()};
  }
  const Result<http::Chunk> chunk = co_await source_.read();
  if (chunk && chunk->last) trailers() = std::move(source_.trailers());
  co_return chunk;
}

}  // namespace penstock::pipeline
