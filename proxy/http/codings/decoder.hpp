#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "policy/base/error.hpp"
#include "proxy/http/codings/coding.hpp"

namespace penstock::http::codings {

/// A body may decode to `free_expansion` bytes, and `max_expansion` more for each of its own. No gzip exceeds that.
inline constexpr std::uint64_t free_expansion = std::uint64_t{16} << 20U;
inline constexpr std::uint64_t max_expansion = 1100;

/// Decodes one body in steps whose size the caller chooses. No I/O. Its memory is its coding's window: at most 32 KiB
/// for gzip and deflate, 8 MiB for zstd (RFC 9659) and 16 MiB for br.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  virtual ~Decoder() = default;

  /// Takes bytes off the front of `input`, and gives the part of `room` that it filled, which may be empty. Call it
  /// until `input` is empty and `has_output` is false. An error is `unscannable_body`, and is final.
  Result<std::span<char>> decode(std::string_view& input, std::span<char> room);
  bool has_output() const { return has_output_; }

  /// How much of the input is known to decode to no more than has been given out.
  std::uint64_t settled() const { return settled_; }
  std::uint64_t decoded() const { return decoded_; }

  /// Whether the body may end here.
  virtual bool is_complete() const = 0;
  /// Inside bytes that decode to nothing: a gzip header, whatever trails the last member, or a skippable zstd frame.
  virtual bool is_in_metadata() const { return false; }
  /// About how many bytes of memory it has allocated.
  virtual std::size_t footprint() const = 0;
  /// As the bytes turned out to be.
  virtual Coding coding() const = 0;

 protected:
  struct Step {
    std::size_t size = 0;
    bool keeps_input = false;  // It has taken bytes that it cannot decode until more come.
  };

  /// Takes input or gives output, unless there is neither.
  virtual Result<Step> step(std::string_view& input, std::span<char> room) = 0;
  static Error unreadable(std::string_view why);

 private:
  std::uint64_t taken_ = 0;
  std::uint64_t settled_ = 0;
  std::uint64_t decoded_ = 0;
  bool has_output_ = false;
};

/// Not for identity.
std::unique_ptr<Decoder> make_decoder(Coding coding);

/// For a gRPC body, whose messages are each in this coding or in none. It gives their bytes without the prefixes, and
/// is complete between messages.
std::unique_ptr<Decoder> make_grpc_decoder(Coding coding);

}  // namespace penstock::http::codings
