#include "proxy/protocols/mcp/listing_body.hpp"

#include <array>
#include <utility>

namespace penstock::pipeline {
namespace {

Error undecodable(std::string_view why) {
  return {Reason::upstream_failed, "the MCP server's reply cannot be decoded: " + std::string(why)};
}

}  // namespace

ListingBody::ListingBody(http::Source& source, http::codings::Coding coding, protocols::ListingFilter filter,
                         std::string_view caller)
    : source_(source), filter_(std::move(filter)), caller_(caller) {
  if (coding != http::codings::Coding::identity) decoder_ = http::codings::make_decoder(coding);
}

Status ListingBody::filter_a_little() {
  if (!has_undecoded()) {
    if (!source_ended_) return {};
    if (decoder_ && !decoder_->is_complete()) return undecodable("it ends before its compressed data does");
    finished_ = true;
    return filter_.finish(ready_);
  }
  if (!decoder_) return filter_.feed(std::exchange(input_, {}), ready_);
  std::array<char, 16384> room;
  const Result<std::span<char>> text = decoder_->decode(input_, room);
  if (!text) return undecodable(text.error().message);
  return filter_.feed({text->data(), text->size()}, ready_);
}

net::Task<Result<std::size_t>> ListingBody::fill() {
  while (ready_.empty() && !finished_) {
    if (needs_input()) {
      const Result<http::Chunk> chunk = co_await source_.read();
      if (!chunk) co_return chunk.error();
      input_ = chunk->text();
      source_ended_ = chunk->last;
      if (source_ended_) trailers() = std::move(source_.trailers());
    }
    Status status = filter_a_little();
    if (status)
      status = quota_.cover(caller_, filter_.footprint() + ready_.size() + (decoder_ ? decoder_->footprint() : 0));
    if (!status) co_return status.error();
  }
  co_return ready_.size();
}

net::Task<Result<http::Chunk>> ListingBody::read() {
  const Result<std::size_t> filled = co_await fill();
  if (!filled) co_return filled.error();
  given_ = std::exchange(ready_, {});
  co_return http::Chunk{given_, finished_};
}

}  // namespace penstock::pipeline
