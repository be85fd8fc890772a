#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace penstock::http::h2 {

/// Finds HEADERS and DATA on a stream that the client has ended or skipped (RFC 9113 5.1). nghttp2 ignores them, since
/// it cannot tell them from frames that crossed a reset of ours. No I/O.
class StreamOrder {
 public:
  struct Breach {
    std::size_t sound_size;  // Of the bytes before the frame.
    std::uint32_t error_code;
  };

  /// Give it all of a client's bytes in order, from the preface on.
  std::optional<Breach> advance(std::string_view bytes);

 private:
  static constexpr std::size_t preface_size = 24;

  /// The frame in `head_`. NO_ERROR if it is in order.
  std::uint32_t judge();
  void open(std::uint32_t id, bool ends);

  std::array<std::uint8_t, 9> head_{};
  std::size_t head_size_ = 0;
  std::size_t to_skip_ = preface_size;
  std::uint32_t next_id_ = 1;
  std::uint32_t forgotten_through_ = 0;
  std::vector<std::uint32_t> sending_;                 // Streams that the client has not ended, in order.
  std::pair<std::uint32_t, std::uint32_t> skipped_{};  // The latest range of unused ids, without its end.
};

}  // namespace penstock::http::h2
