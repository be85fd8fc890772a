#pragma once

#include <cstddef>
#include <cstdint>

#include "proxy/http/body.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/fairness/memory_budget.hpp"
#include "proxy/pipeline/relay/meter.hpp"

namespace penstock::pipeline {

inline constexpr Duration time_to_flush_a_cut = std::chrono::seconds(1);

/// Moves one body from a source to a sink. It reads no more while the sink is full, which is all the back-pressure
/// there is, and flushes whenever the source would block, so that nothing waits in a buffer.
class BodyPump {
 public:
  /// Each chunk is charged to `meter` and added to `bytes`, and moves `deadline` to `idle` from now.
  BodyPump(std::uint64_t& bytes, net::Deadline& deadline, Duration idle, Meter meter)
      : meter_(meter), bytes_(bytes), deadline_(deadline), idle_(idle) {}

  /// Widens `origin`, the connection that the source reads from, once the sink keeps up and there is memory to spare.
  /// The window of a distant peer then doubles for as long as the sink is the quicker.
  void widen_in_time(http::Source& origin, net::MemoryCharge& memory) {
    origin_ = &origin;
    memory_ = &memory;
  }

  net::Task<Status> run(http::Source& source, http::Sink& sink);
  /// For bytes that went from the source to the sink by another way.
  void note_moved(std::size_t size) {
    bytes_ += size;
    deadline_.reset(idle_);
  }

  /// Whether `run` failed because its meter did.
  bool was_cut() const { return cut_; }
  bool is_waiting_for_source() const { return waiting_ == Waiting::source; }
  bool is_waiting_for_sink() const { return waiting_ == Waiting::sink; }

 private:
  enum class Waiting { nothing, source, sink };

  /// Fails once a budget has run out, having sent what still fitted.
  net::Task<Status> write_metered(std::string_view data, http::Sink& sink);

  void consider_widening(const http::Sink& sink);
  void consider_doubling();
  void widen_to(std::int32_t window);

  Meter meter_;
  http::Source* origin_ = nullptr;
  net::MemoryCharge* memory_ = nullptr;
  std::int32_t window_ = 0;  // 0 until it is widened.
  std::uint64_t& bytes_;
  net::Deadline& deadline_;
  Duration idle_;
  Waiting waiting_ = Waiting::nothing;
  bool cut_ = false;
};

}  // namespace penstock::pipeline
