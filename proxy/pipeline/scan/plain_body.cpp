#include "proxy/pipeline/scan/plain_body.hpp"

#include "proxy/net/deadline.hpp"

namespace penstock::pipeline {

Status PlainBody::scan(const Result<http::Chunk>& chunk) {
  if (!chunk) return chunk.error();
  if (grpc_) grpc_->advance(chunk->text());
  const redaction::Scanner::Output output = scanner_.feed(chunk->data, chunk->last);
  if (Status clean = filter_.note_body(scanner_.findings()); !clean) return clean;
  released_ = output.released;
  front_ = output.front;
  at_end_ = chunk->last;
  if (!at_end_) return {};
  trailers() = std::move(source_.trailers());
  return filter_.check_trailers(trailers());
}

Status PlainBody::release() {
  released_ = scanner_.release();
  return filter_.note_body(scanner_.findings());
}

net::Task<Result<http::Chunk>> PlainBody::read() {
  while (released_.empty() && front_.empty() && !at_end_) {
    if (grpc_ && grpc_->is_between_messages() && scanner_.holding()) {
      if (Status clean = release(); !clean) co_return clean.error();
      continue;
    }
    net::Task<Result<http::Chunk>> reading = source_.read();
    if (!reading.done() && scanner_.holding() && !has_length_) {
      net::Task<> silence = net::sleep_for(longest_hold);
      co_await net::first_of(reading, silence);
      if (!reading.done()) {
        if (Status clean = release(); !clean) co_return clean.error();
        continue;
      }
    }
    const Result<http::Chunk> chunk = co_await reading;
    if (Status clean = scan(chunk); !clean) co_return clean.error();
  }
  // The scanner's views are of the chunk or of its own memory, and both may be written to.
  const std::string_view next = std::exchange(released_.empty() ? front_ : released_, {});
  co_return http::Chunk{{const_cast<char*>(next.data()), next.size()}, at_end_ && front_.empty()};
}

}  // namespace penstock::pipeline
