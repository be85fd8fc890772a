#include "proxy/pipeline/scan/compressed_body.hpp"

#include "proxy/http/codings/encoder.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/pipeline/scan/plain_body.hpp"

namespace penstock::pipeline {
namespace {

namespace codings = http::codings;
using redaction::Action;

constexpr std::size_t max_chunk_size = 64 * 1024;

}  // namespace

CompressedBody::CompressedBody(http::Source& source, const http::Head& head, SecretFilter& filter, Content content,
                               codings::Coding coding, bool is_grpc)
    : source_(source),
      filter_(filter),
      content_(content),
      scan_(is_grpc ? codings::make_grpc_decoder(coding) : codings::make_decoder(coding), filter, content, is_grpc),
      memory_(filter.account()),
      has_length_(head.content_length),
      is_grpc_(is_grpc),
      only_logs_(filter.action() == Action::log) {}

Status CompressedBody::cannot_scan(Error error) {
  given_up_ = only_logs_;
  if (given_up_) return {};
  // A secret is the better reason, if one has been seen.
  if (Status clean = filter_.note_body(scan_.findings(Action::block)); !clean) return clean;
  return error.reason == Reason::unscannable_body ? filter_.unscannable(error.message) : std::move(error);
}

Status CompressedBody::judge() {
  if (holding_ && scan_.can_be_masked()) return {};
  return filter_.note_body(scan_.findings(Action::block));
}

Status CompressedBody::receive(const Result<http::Chunk>& chunk) {
  if (!chunk) return chunk.error();
  bytes_.erase(0, sent_ - dropped_).append(chunk->text());
  dropped_ = sent_;
  scan_.scan_raw(chunk->data, chunk->last);
  source_ended_ = chunk->last;
  if (source_ended_) trailers() = std::move(source_.trailers());
  if (holding_ || bytes_.size() <= 2 * max_held) return {};
  return cannot_scan({Reason::unscannable_body, "too much of it decodes to nothing"});
}

Status CompressedBody::decode_a_little() {
  std::string_view input = std::string_view(bytes_).substr(decoded_ - dropped_, max_chunk_size);
  const std::size_t offered = input.size();
  if (const auto text = scan_.step(input); !text) return cannot_scan(text.error());
  decoded_ += offered - input.size();
  const Status covered = memory_.cover(bytes_.capacity() + scan_.decoder().footprint());
  if (!covered) return cannot_scan(covered.error());
  return scan_.is_dirty() ? judge() : Status();
}

Status CompressedBody::conclude() {
  if (!source_ended_) return judge();
  scan_.release();
  if (!scan_.decoder().is_complete()) {
    Status whole = cannot_scan({Reason::unscannable_body, "it ends before its compressed data does"});
    if (!whole) return whole;
  }
  if (Status clean = judge(); !clean) return clean;
  finished_ = true;
  return filter_.check_trailers(trailers());
}

/// Takes in and scans one chunk, or sits out one silence.
net::Task<Status> CompressedBody::advance() {
  if (!has_undecoded()) {
    net::Task<Result<http::Chunk>> reading = source_.read();
    if (!reading.done() && !has_length_ && !only_logs_ && (holding_ || scan_.is_holding())) {
      net::Task<> silence = net::sleep_for(longest_hold);
      co_await net::first_of(reading, silence);
      if (!reading.done()) {
        holding_ = false;
        scan_.release();
        co_return judge();
      }
    }
    const Result<http::Chunk> chunk = co_await reading;
    if (Status taken = receive(chunk); !taken) co_return taken;
  }
  while (has_undecoded()) {
    if (Status clean = decode_a_little(); !clean) co_return clean;
    if (has_undecoded()) co_await net::Loop::current().checkpoint();
  }
  co_return conclude();
}

net::Task<Status> CompressedBody::hold(http::Head& head, Duration idle_timeout) {
  holding_ = !only_logs_ && !is_grpc_ && head.content_length.value_or(0) <= max_held;
  while (holding_ && !finished_) {
    const std::optional<Status> advanced = co_await net::within(idle_timeout, advance());
    if (!advanced) co_return Error{Reason::client_timeout, "the client stalled for longer than upstream.timeouts.idle"};
    if (!*advanced) co_return *advanced;
    holding_ = holding_ && received() <= max_held;
  }
  if (!std::exchange(holding_, false) || !scan_.is_dirty()) co_return judge();

  if (Status masked = co_await encode_masked(); !masked) co_return masked;
  if (has_length_ || trailers().empty()) head.content_length = bytes_.size();
  co_return filter_.note_body(scan_.findings(Action::mask));
}

net::Task<Status> CompressedBody::encode_masked() {
  const codings::Decoder& first_pass = scan_.decoder();
  const std::size_t fixed = bytes_.capacity() + 2 * first_pass.footprint() + codings::Encoder::footprint;
  if (Status covered = memory_.cover(fixed); !covered) co_return cannot_scan(covered.error());
  CompressedScan again(codings::make_decoder(first_pass.coding()), filter_, content_, false);
  const std::unique_ptr<codings::Encoder> encoder = codings::make_encoder(first_pass.coding(), first_pass.decoded());
  std::string encoded;
  bool sound = true;
  for (std::string_view input = bytes_; sound && (!input.empty() || again.decoder().has_output());) {
    const Result<redaction::Scanner::Output> text = again.step(input);
    // Our encoders are quick, so they may do worse than the client's did.
    sound = text && encoder->encode(text->released, false, encoded) && encoder->encode(text->front, false, encoded) &&
            encoded.size() <= 4 * max_held;
    if (Status covered = memory_.cover(fixed + encoded.capacity()); !covered) co_return cannot_scan(covered.error());
    co_await net::Loop::current().checkpoint();
  }
  sound = sound && encoder->encode(again.release(), true, encoded) && again.can_be_masked();
  if (!sound) co_return cannot_scan({Reason::unscannable_body, "it could not be encoded again"});
  bytes_ = std::move(encoded);
  co_return Status();
}

net::Task<Status> CompressedBody::fill() {
  while (!finished_ && (has_undecoded() || sendable() <= sent_)) {
    if (Status advanced = co_await advance(); !advanced) co_return advanced;
  }
  co_return Status();
}

net::Task<Result<http::Chunk>> CompressedBody::read() {
  if (Status filled = co_await fill(); !filled) co_return filled.error();
  const std::size_t size = std::min<std::uint64_t>(sendable() - sent_, max_chunk_size);
  const std::span<char> data = std::span(bytes_).subspan(sent_ - dropped_, size);
  sent_ += size;
  co_return http::Chunk{data, finished_ && sent_ == received()};
}

}  // namespace penstock::pipeline
