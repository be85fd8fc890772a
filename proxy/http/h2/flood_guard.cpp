#include "proxy/http/h2/flood_guard.hpp"

#include <algorithm>

namespace penstock::http::h2 {
namespace {

bool blames_peer(std::uint32_t error_code) {
  return error_code != NGHTTP2_NO_ERROR && error_code != NGHTTP2_CANCEL && error_code != NGHTTP2_INTERNAL_ERROR;
}

}  // namespace

void FloodGuard::spend_earned() {
  if (earned_ > 0) {
    --earned_;
  } else {
    --allowance_;
  }
}

void FloodGuard::note_received(const nghttp2_frame_hd& frame) {
  switch (frame.type) {
    case NGHTTP2_HEADERS:
      continuations_ = 0;
      return;
    case NGHTTP2_CONTINUATION:
      endless_head_ |= ++continuations_ > max_continuations;
      return;
    case NGHTTP2_DATA:
      if (frame.length == 0 && (frame.flags & NGHTTP2_FLAG_END_STREAM) == 0) --allowance_;
      return;
    case NGHTTP2_RST_STREAM:
      // An upstream can reset only the streams that we open. A client could open its own without end.
      if (peer_ == net::Peer::upstream) return spend_earned();
      --allowance_;
      return;
    default:
      return spend_earned();
  }
}

void FloodGuard::note_sent(const nghttp2_frame& sent) {
  const nghttp2_frame_hd& frame = sent.hd;
  if (frame.type == NGHTTP2_RST_STREAM && blames_peer(sent.rst_stream.error_code)) --allowance_;
  constexpr std::size_t per_frame = 4;
  constexpr std::size_t bytes_per_extra = 512;
  if (frame.type == NGHTTP2_DATA || frame.type == NGHTTP2_HEADERS)
    earned_ += per_frame + frame.length / bytes_per_extra;
  // A sender that measures its bandwidth pings when it is given more window.
  if (frame.type == NGHTTP2_WINDOW_UPDATE) ++earned_;
}

bool FloodGuard::is_flooded(Instant now) {
  if (allowance_ < 0 || endless_head_) return true;
  constexpr Duration per_token = Duration(std::chrono::seconds(1)) / per_second;
  const std::int64_t tokens = (now - refilled_) / per_token;
  refilled_ += tokens * per_token;
  allowance_ = std::min(burst, allowance_ + tokens);
  return false;
}

}  // namespace penstock::http::h2
