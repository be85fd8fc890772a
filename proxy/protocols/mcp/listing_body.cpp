#include "proxy/protocols/mcp/listing_body.hpp"

#include <array>
#include <utility>

#include "proxy/net/loop.hpp"
#include "proxy/net/until.hpp"

namespace penstock::pipeline {
namespace {

constexpr std::size_t max_opening_size = 4096;

Error undecodable(std::string_view why) {
  return {Reason::upstream_failed, "the MCP server's reply cannot be decoded: " + std::string(why)};
}

}  // namespace

ListingBody::ListingBody(http::Source& source, http::codings::Coding coding, protocols::ListingFilter filter,
                         net::AccountPtr account)
    : source_(source), filter_(std::move(filter)), memory_(std::move(account)) {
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

void ListingBody::look_for_endpoint() {
  opening_.append(ready_, 0, max_opening_size - opening_.size());
  const std::string_view endpoint = LegacyStream::endpoint_in(opening_);
  if (!endpoint.empty()) legacy_.emplace(LegacyStream::key_of(client_, endpoint));
  if (legacy_ || opening_.size() == max_opening_size) client_ = opening_ = {};
}

net::Task<Status> ListingBody::fill() {
  while (ready_.empty() && !finished_) {
    if (has_refusals()) {
      ready_.swap(legacy_->pending());
      break;
    }
    if (needs_input()) {
      net::Task<Result<http::Chunk>> reading = source_.read();
      if (legacy_) co_await net::until(legacy_->arrived(), reading);
      if (legacy_ && !reading.done()) continue;
      const Result<http::Chunk> chunk = co_await reading;
      if (!chunk) co_return chunk.error();
      input_ = chunk->text();
      source_ended_ = chunk->last;
      if (source_ended_) trailers() = std::move(source_.trailers());
    }
    Status status = filter_a_little();
    if (status) status = memory_.cover(filter_.footprint() + ready_.size() + (decoder_ ? decoder_->footprint() : 0));
    if (!status) co_return status;
    if (!client_.empty()) look_for_endpoint();
    co_await net::Loop::current().checkpoint();
  }
  co_return Status();
}

net::Task<Result<http::Chunk>> ListingBody::read() {
  const Status filled = co_await fill();
  if (!filled) co_return filled.error();
  given_ = std::exchange(ready_, {});
  co_return http::Chunk{given_, finished_};
}

}  // namespace penstock::pipeline
