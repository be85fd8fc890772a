#pragma once

// S3's `aws-chunked` framing, which lies inside an HTTP body. No I/O.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "policy/base/error.hpp"
#include "proxy/http/fields.hpp"

namespace penstock::credentials::aws {

/// Takes the framing off, and with it the client's chunk signatures. Holds one line and a few trailers.
class ChunkDecoder {
 public:
  /// `size` is x-amz-decoded-content-length, which the data must match.
  explicit ChunkDecoder(std::uint64_t size) : unannounced_(size) {}

  /// Moves the data among these bytes to their front, and gives its size. Fails with `bad_request`.
  Result<std::size_t> decode(std::span<char> bytes, bool last);
  /// The checksums that followed the data.
  http::Fields& trailers() { return trailers_; }

 private:
  enum class Expecting { size, end_of_data, trailer };

  Status take_line(std::string_view line);

  std::uint64_t unannounced_;
  std::uint64_t left_in_chunk_ = 0;
  Expecting expecting_ = Expecting::size;
  std::string line_;
  std::size_t trailer_lines_ = 0;
  http::Fields trailers_;
};

/// Frames data of a known size as STREAMING-UNSIGNED-PAYLOAD-TRAILER, a piece at a time.
class ChunkEncoder {
 public:
  /// `trailer` is the checksum's name, from x-amz-trailer.
  explicit ChunkEncoder(std::uint64_t size, std::string_view trailer = {});

  /// Of the whole framed body, if the checksum is of a known kind. Some servers insist on a Content-Length.
  std::optional<std::uint64_t> framed_size() const { return framed_size_; }

  /// Appends to `out`. `trailers` comes with the last data. Fails if the data is not of the promised size.
  Status encode(std::string_view data, const http::Fields* trailers, std::string& out);

 private:
  std::uint64_t unannounced_;
  std::optional<std::uint64_t> framed_size_;
  std::size_t end_size_ = 0;  // Of what follows the data, if framed_size_ is set.
  std::uint64_t left_in_chunk_ = 0;
};

}  // namespace penstock::credentials::aws
