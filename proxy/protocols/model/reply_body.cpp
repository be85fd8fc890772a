#include "proxy/protocols/model/reply_body.hpp"

#include "proxy/net/fairness/job_pool.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::pipeline {
namespace {

using protocols::ReplyFraming;
using protocols::ReplyReader;

constexpr std::size_t max_message_size = std::size_t{128} << 20U;
constexpr std::size_t piece_size = 32 * 1024;

Error unreadable(std::string_view why) {
  return {Reason::upstream_failed, "the model's reply cannot be read: " + std::string(why)};
}

}  // namespace

net::Task<ReplyReader::Outcome> read_message(std::shared_ptr<ReplyReader> reader, std::string message) {
  const std::size_t size = message.size();
  return net::offload(size,
                      [reader = std::move(reader), message = std::move(message)] { return reader->take(message); });
}

ReplyBody::ReplyBody(http::Source& source, Setup setup, net::AccountPtr account)
    : source_(source), setup_(std::move(setup)), framing_(setup_.format), memory_(std::move(account)) {
  if (setup_.coding != http::codings::Coding::identity) decoder_ = http::codings::make_decoder(setup_.coding);
}

net::Task<Status> ReplyBody::advance() {
  if (input_.empty() && !(decoder_ && decoder_->has_output())) {
    if (source_ended_) {
      if (decoder_ && !decoder_->is_complete()) co_return unreadable("it ends before its compressed data does");
      co_await pass(framing_.rest());
      const ReplyReader::Outcome last{.before = setup_.reader->release_all()};
      if (setup_.format == ReplyFraming::Format::event_stream) output_ += framing_.frame({}, last);
      setup_.call.finish();
      trailers() = std::move(source_.trailers());
      is_finished_ = true;
      co_return Status();
    }
    const Result<http::Chunk> chunk = co_await source_.read();
    if (!chunk) co_return chunk.error();
    input_ = chunk->text();
    source_ended_ = chunk->last;
  }
  if (!decoder_) {
    text_ = std::exchange(input_, {});
    co_return Status();
  }
  decoded_.resize(piece_size);
  const Result<std::span<char>> text = decoder_->decode(input_, decoded_);
  if (!text) co_return unreadable(text.error().message);
  text_ = {text->data(), text->size()};
  co_return Status();
}

net::Task<> ReplyBody::pass(ReplyFraming::Piece piece) {
  ReplyReader::Outcome outcome;
  if (!piece.message.empty()) outcome = co_await read_message(setup_.reader, std::move(piece.message));
  if (outcome.usage) setup_.call.note(*outcome.usage);
  // Many a client hangs up at the last event.
  if (outcome.ends_call) setup_.call.finish();
  const bool is_hidden = setup_.hides_usage && outcome.has_only_usage;
  if (!is_hidden) output_ += framing_.frame(piece, outcome);
}

net::Task<Result<http::Chunk>> ReplyBody::read() {
  if (given_ == output_.size()) {
    output_ = std::string();
    given_ = 0;
    memory_.set(0);
  }
  while (output_.empty() && !is_finished_) {
    if (Status advanced = co_await advance(); !advanced) co_return advanced.error();
    while (std::optional<ReplyFraming::Piece> piece = framing_.next(text_)) co_await pass(std::move(*piece));
    if (framing_.held() > max_message_size) co_return unreadable("it has a message of over 128 MiB");
    // A message is copied as it is read and framed.
    const Status covered = memory_.cover(4 * framing_.held() + output_.size() + (decoder_ ? decoder_->footprint() : 0));
    if (!covered) co_return covered.error();
    co_await net::Loop::current().checkpoint();
  }
  const std::span<char> piece = std::span(output_).subspan(given_, std::min(2 * piece_size, output_.size() - given_));
  given_ += piece.size();
  co_return http::Chunk{piece, is_finished_ && given_ == output_.size()};
}

}  // namespace penstock::pipeline
