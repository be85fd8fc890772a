// The first byte chooses the sender, the second the size of each read, the third how far the payload lags behind the
// frame heads, as it does behind the scanner. What is written afresh must parse, and say the same.

#include <algorithm>
#include <vector>

#include "fuzz/target.hpp"
#include "proxy/http/websocket/frame_parser.hpp"
#include "proxy/http/websocket/frame_writer.hpp"

namespace {

using namespace penstock;
using namespace penstock::http::websocket;

struct Reading {
  /// Finished messages and control frames, each after its kind.
  std::vector<std::string> messages;
  std::string fault;
  std::string rewritten;
};

void rewrite(FrameWriter& writer, const Piece& piece, std::string& lagging, std::size_t lag) {
  const std::string_view payload(piece.payload.data(), piece.payload.size());
  if (is_control(piece.kind)) {
    require(writer.is_between_frames(), "a control frame has to wait");
    return writer.add_control_frame(piece.kind, payload);
  }
  if (piece.starts_frame) writer.begin_data_frame(piece.frame);
  lagging += payload;
  const std::size_t ready = lagging.size() - (piece.ends_message() ? 0 : std::min(lag, lagging.size()));
  writer.add_payload(std::string_view(lagging).substr(0, ready));
  lagging.erase(0, ready);
}

Reading read_all(std::string bytes, net::Peer sender, std::size_t step, std::size_t lag) {
  Reading reading;
  FrameParser parser(sender);
  FrameWriter writer(sender);
  std::string message;
  std::string control;
  std::string lagging;
  for (std::size_t at = 0; at < bytes.size() && reading.fault.empty(); at += step) {
    std::span<char> input(bytes.data() + at, std::min(step, bytes.size() - at));
    for (;;) {
      const Result<std::optional<Piece>> next = parser.next(input);
      if (!next) reading.fault = next.error().message;
      const std::optional<Piece> piece = next ? *next : std::nullopt;
      if (!piece) break;
      std::string& text = is_control(piece->kind) ? control : message;
      text.append(piece->payload.begin(), piece->payload.end());
      if (piece->ends_message()) reading.messages.push_back(static_cast<char>(piece->kind) + std::exchange(text, {}));
      rewrite(writer, *piece, lagging, lag);
    }
  }
  const std::span<char> output = writer.take_output();
  reading.rewritten.assign(output.begin(), output.end());
  return reading;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 3) return 0;
  const net::Peer sender = data[0] % 2 == 0 ? net::Peer::client : net::Peer::upstream;
  const std::string bytes(data + 3, data + size);
  const Reading whole = read_all(bytes, sender, size, 0);
  const Reading cut = read_all(bytes, sender, data[1] + 1U, data[2]);
  require(cut.messages == whole.messages && cut.fault == whole.fault, "cutting the bytes changed their meaning");
  const Reading again = read_all(cut.rewritten, sender, size, 0);
  require(again.fault.empty(), "what was written does not parse: " + again.fault);
  require(again.messages == whole.messages, "what was written says something else");
  return 0;
}
