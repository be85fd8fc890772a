#include <optional>
#include <vector>

#include "fuzz/target.hpp"
#include "proxy/http/codings/decoder.hpp"
#include "proxy/http/codings/encoder.hpp"

namespace {

using namespace penstock::http::codings;

constexpr std::size_t enough = 256 * 1024;  // Past this much text, a run would only be slow.

/// Nothing if the bytes are refused, stop short or give too much.
std::optional<std::string> decode(Decoder& decoder, std::string_view bytes, std::size_t piece_size,
                                  std::size_t room_size) {
  std::string text;
  std::vector<char> room(room_size);
  for (std::size_t at = 0; at < bytes.size(); at += piece_size) {
    for (std::string_view piece = bytes.substr(at, piece_size); !piece.empty() || decoder.has_output();) {
      const auto part = decoder.decode(piece, room);
      if (!part) return std::nullopt;
      text.append(part->data(), part->size());
      if (text.size() > enough) return std::nullopt;
      require(decoder.settled() <= at + piece_size - piece.size(), "bytes were settled before they were taken");
    }
  }
  if (!decoder.is_complete()) return std::nullopt;
  require(decoder.settled() == bytes.size(), "a whole body is not settled");
  return text;
}

}  // namespace

/// The first byte chooses the coding and the framing, and the second how the rest is cut.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 2) return 0;
  constexpr Coding codings[] = {Coding::gzip, Coding::deflate, Coding::brotli, Coding::zstd};
  const Coding coding = codings[data[0] % 4];
  const auto make = (data[0] & 4U) != 0 ? make_grpc_decoder : make_decoder;
  const std::string_view bytes(reinterpret_cast<const char*>(data) + 2, size - 2);

  const auto whole = decode(*make(coding), bytes, size, 32 * 1024);
  const auto cut = decode(*make(coding), bytes, 1 + data[1] % 16, 1 + data[1] / 16 * 37);
  require(!whole || !cut || *whole == *cut, "the text depends on how the bytes are cut");

  std::string encoded;
  require(make_encoder(coding, bytes.size())->encode(bytes, true, encoded), "an encoder failed");
  require(bytes.size() > enough || decode(*make_decoder(coding), encoded, 1 + data[1], 1000) == bytes,
          "encoding and decoding changed the text");
  return 0;
}
