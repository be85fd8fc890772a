#include <algorithm>
#include <optional>

#include "fuzz/target.hpp"
#include "proxy/credentials/aws/chunks.hpp"

namespace {

using namespace penstock::credentials::aws;

/// The data, or nothing if the body is refused.
std::optional<std::string> decode(ChunkDecoder& decoder, std::string body, std::size_t step) {
  std::string data;
  for (std::size_t at = 0; at < body.size(); at += step) {
    const std::span<char> piece = std::span(body).subspan(at, std::min(step, body.size() - at));
    const auto size = decoder.decode(piece, at + step >= body.size());
    if (!size) return std::nullopt;
    data.append(piece.data(), *size);
  }
  return data;
}

}  // namespace

/// The first byte is the promised size, and the second chooses how the rest is cut.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 3) return 0;
  const std::string body(data + 2, data + size);
  ChunkDecoder whole(data[0]);
  ChunkDecoder cut(data[0]);
  const std::optional<std::string> text = decode(whole, body, body.size());
  require(text == decode(cut, body, data[1] + 1U), "the result depends on how the bytes are cut");
  if (!text) return 0;

  std::string framed;
  require(ChunkEncoder(data[0]).encode(*text, &whole.trailers(), framed).has_value(), "the size is not as promised");
  ChunkDecoder again(data[0]);
  // Our framing may add one line, so a body at the limit on trailers may not decode again.
  const std::optional<std::string> second = decode(again, framed, framed.size());
  require(second ? second == text : !whole.trailers().empty(), "framing changed the data");
  return 0;
}
