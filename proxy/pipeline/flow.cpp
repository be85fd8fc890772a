#include "proxy/pipeline/flow.hpp"

namespace penstock::pipeline {

net::Task<Status> Flow::run(http::Source& source, http::Sink& sink) {
  for (bool last = false; !last;) {
    net::Task<Result<http::Chunk>> reading = source.read();
    if (!reading.done()) {
      waiting_ = Waiting::sink;
      if (Status flushed = co_await sink.flush(); !flushed) co_return flushed;
      waiting_ = Waiting::source;
    }
    const Result<http::Chunk> chunk = co_await reading;
    if (!chunk) co_return chunk.error();
    last = chunk->last;
    bytes_ += chunk->data.size();
    deadline_.reset(idle_);
    sink.write(chunk->text());
    if (last) sink.finish(source.trailers());
    if (last || sink.full()) {
      waiting_ = Waiting::sink;
      if (Status flushed = co_await sink.flush(); !flushed) co_return flushed;
    }
  }
  waiting_ = Waiting::nothing;
  co_return Status();
}

}  // namespace penstock::pipeline
