#include "proxy/credentials/aws/chunks.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

namespace penstock::credentials::aws {
namespace {

constexpr std::size_t max_line_size = 512;
constexpr std::size_t max_trailer_lines = 16;
constexpr std::uint64_t chunk_size = std::uint64_t{1} << 20U;
constexpr std::string_view wrong_size = "does not match x-amz-decoded-content-length";

// In base64.
constexpr std::pair<std::string_view, std::size_t> checksum_sizes[] = {
    {"x-amz-checksum-crc32", 8}, {"x-amz-checksum-crc32c", 8},  {"x-amz-checksum-crc64nvme", 12},
    {"x-amz-checksum-sha1", 28}, {"x-amz-checksum-sha256", 44},
};

std::uint64_t with_framing(std::uint64_t size) {
  return size == 0 ? 0 : size + fmt::format("{:x}\r\n\r\n", size).size();
}

Error malformed(std::string_view why) { return {Reason::bad_request, fmt::format("the aws-chunked body {}", why)}; }

bool is_checksum(std::string_view name, std::string_view value) {
  return is_token(name) && lower_case(name).starts_with("x-amz-checksum-") &&
         std::ranges::all_of(value, [](char c) { return c > ' ' && c <= '~'; });
}

}  // namespace

Status ChunkDecoder::take_line(std::string_view line) {
  if (expecting_ == Expecting::end_of_data) {
    if (!line.empty()) return malformed("has a chunk that is longer than it says");
    expecting_ = Expecting::size;
  } else if (expecting_ == Expecting::size) {
    const auto size = parse_unsigned(take_until(line, ';'), 16);
    if (!size) return malformed("has a chunk whose size is not a hex number");
    if (*size > unannounced_ || (*size == 0 && unannounced_ > 0)) {
      return malformed(wrong_size);
    }
    unannounced_ -= *size;
    left_in_chunk_ = *size;
    expecting_ = *size == 0 ? Expecting::trailer : Expecting::end_of_data;
  } else {
    if (++trailer_lines_ > max_trailer_lines) return malformed("has too many trailers");
    // Some SDKs put an empty line before the signature, so none ends the trailers.
    if (line.empty()) return {};
    const std::string_view name = take_until(line, ':');
    if (equals_ignoring_case(name, "x-amz-trailer-signature")) return {};
    if (!is_checksum(name, trim(line))) return malformed("has a trailer that is not a checksum");
    trailers_.add(name, trim(line));
  }
  return {};
}

Result<std::size_t> ChunkDecoder::decode(std::span<char> bytes, bool last) {
  std::size_t size = 0;
  for (std::size_t at = 0; at < bytes.size();) {
    if (left_in_chunk_ > 0) {
      const auto count = static_cast<std::size_t>(std::min<std::uint64_t>(left_in_chunk_, bytes.size() - at));
      if (size != at) std::memmove(&bytes[size], &bytes[at], count);
      size += count;
      at += count;
      left_in_chunk_ -= count;
    } else if (const char c = bytes[at++]; c != '\n') {
      if (line_.size() == max_line_size) return malformed("has a line that is too long");
      line_ += c;
    } else {
      if (line_.ends_with('\r')) line_.pop_back();
      if (Status taken = take_line(line_); !taken) return taken.error();
      line_.clear();
    }
  }
  if (last && (expecting_ != Expecting::trailer || !line_.empty())) return malformed("ends early");
  return size;
}

ChunkEncoder::ChunkEncoder(std::uint64_t size, std::string_view trailer) : unannounced_(size) {
  for (const auto& [name, value_size] : checksum_sizes) {
    if (!equals_ignoring_case(trailer, name) || size > UINT64_MAX / 2) continue;
    end_size_ = fmt::format("0\r\n{}:\r\n\r\n", name).size() + value_size;
    framed_size_ = size / chunk_size * with_framing(chunk_size) + with_framing(size % chunk_size) + end_size_;
  }
}

Status ChunkEncoder::encode(std::string_view data, const http::Fields* trailers, std::string& out) {
  const std::uint64_t left = unannounced_ + left_in_chunk_;
  if (data.size() > left || (trailers != nullptr && data.size() < left)) return malformed(wrong_size);
  while (!data.empty()) {
    if (left_in_chunk_ == 0) {
      left_in_chunk_ = std::min(unannounced_, chunk_size);
      unannounced_ -= left_in_chunk_;
      out += fmt::format("{:x}\r\n", left_in_chunk_);
    }
    const std::string_view piece = data.substr(0, static_cast<std::size_t>(left_in_chunk_));
    out += piece;
    data.remove_prefix(piece.size());
    left_in_chunk_ -= piece.size();
    if (left_in_chunk_ == 0) out += "\r\n";
  }
  if (trailers == nullptr) return {};
  const std::size_t data_end = out.size();
  out += "0\r\n";
  for (const http::Field field : *trailers) out += fmt::format("{}:{}\r\n", field.name, field.value);
  out += "\r\n";
  if (framed_size_ && out.size() - data_end != end_size_)
    return malformed("lacks the checksum that x-amz-trailer names");
  return {};
}

}  // namespace penstock::credentials::aws
