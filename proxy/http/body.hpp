#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "policy/base/error.hpp"
#include "proxy/http/fields.hpp"
#include "proxy/net/task.hpp"

namespace penstock::http {

/// It carries 10 MB/s over 50 ms.
inline constexpr std::int32_t wide_window = 512 * 1024;

struct Chunk {
  /// The reader may change these bytes. They are valid until the next read. Empty only in the last chunk.
  std::span<char> data;
  bool last = false;

  std::string_view text() const { return {data.data(), data.size()}; }
};

/// Where a body comes from. It has one reader. Destroying a read that is waiting aborts it and loses nothing.
class Source {
 public:
  virtual ~Source() = default;

  /// Not to be called after the last chunk or an error.
  virtual net::Task<Result<Chunk>> read() = 0;
  /// For a connection's own source, whose reader keeps up: lets this much of the body be in flight.
  virtual void widen(std::int32_t /*window*/) {}
  /// A wider window than this would not bring the body any sooner.
  virtual std::int32_t useful_window() const { return wide_window; }
  /// Complete once the last chunk has been read.
  Fields& trailers() { return trailers_; }

 private:
  Fields trailers_;
};

/// Where a body goes. A body that is dropped without `finish` reaches the peer as a failure, never as complete.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Only queues.
  virtual void write(std::string_view data) = 0;
  virtual void finish(const Fields& trailers) = 0;
  /// Enough is queued: flush before writing more.
  virtual bool full() const = 0;
  /// Whether the peer has lately taken all that it was sent, without making us wait.
  virtual bool keeps_up() const { return false; }
  virtual net::Task<Status> flush() = 0;
};

}  // namespace penstock::http
