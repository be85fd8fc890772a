#pragma once

#include <cstdint>

#include "proxy/http/body.hpp"
#include "proxy/net/deadline.hpp"

namespace penstock::pipeline {

/// Moves one body from a source to a sink. It reads no more while the sink is full, which is all the back-pressure
/// there is, and flushes whenever the source would block, so that nothing waits in a buffer.
class Flow {
 public:
  /// Each chunk adds to `bytes`, and puts `deadline` off to `idle` from then.
  Flow(std::uint64_t& bytes, net::Deadline& deadline, Duration idle)
      : bytes_(bytes), deadline_(deadline), idle_(idle) {}

  net::Task<Status> run(http::Source& source, http::Sink& sink);

  bool is_waiting_for_source() const { return waiting_ == Waiting::source; }
  bool is_waiting_for_sink() const { return waiting_ == Waiting::sink; }

 private:
  enum class Waiting { nothing, source, sink };

  std::uint64_t& bytes_;
  net::Deadline& deadline_;
  Duration idle_;
  Waiting waiting_ = Waiting::nothing;
};

}  // namespace penstock::pipeline
