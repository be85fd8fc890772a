#include "proxy/http/h2/stream_order.hpp"

#include <algorithm>

#include <nghttp2/nghttp2.h>

namespace penstock::http::h2 {
namespace {

// A client need not end a stream that we have reset, so the list is bounded. Older streams go unjudged.
constexpr std::size_t max_sending = 512;

}  // namespace

std::optional<StreamOrder::Breach> StreamOrder::advance(std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size();) {
    const std::size_t skipped = std::min(to_skip_, bytes.size() - at);
    to_skip_ -= skipped;
    const std::size_t frame_start = at += skipped;
    while (at < bytes.size() && head_size_ < head_.size()) head_[head_size_++] = static_cast<std::uint8_t>(bytes[at++]);
    if (head_size_ < head_.size()) break;
    head_size_ = 0;
    to_skip_ = std::size_t{head_[0]} << 16U | std::size_t{head_[1]} << 8U | head_[2];
    if (const std::uint32_t error_code = judge(); error_code != NGHTTP2_NO_ERROR)
      return Breach{frame_start, error_code};
  }
  return std::nullopt;
}

std::uint32_t StreamOrder::judge() {
  const std::uint8_t type = head_[3];
  const std::uint32_t id =
      (head_[5] & 0x7fU) << 24U | std::uint32_t{head_[6]} << 16U | std::uint32_t{head_[7]} << 8U | head_[8];
  const bool ends = type == NGHTTP2_RST_STREAM || (head_[4] & NGHTTP2_FLAG_END_STREAM) != 0;
  // nghttp2 judges the rest rightly.
  if ((type != NGHTTP2_HEADERS && type != NGHTTP2_DATA && type != NGHTTP2_RST_STREAM) || id % 2 == 0) {
    return NGHTTP2_NO_ERROR;
  }
  if (id >= next_id_) {
    if (type == NGHTTP2_HEADERS) open(id, ends);
    return NGHTTP2_NO_ERROR;
  }
  if (const auto place = std::ranges::lower_bound(sending_, id); place != sending_.end() && *place == id) {
    if (ends) sending_.erase(place);
    return NGHTTP2_NO_ERROR;
  }
  if (type == NGHTTP2_RST_STREAM || id <= forgotten_through_) return NGHTTP2_NO_ERROR;
  return id >= skipped_.first && id < skipped_.second ? NGHTTP2_PROTOCOL_ERROR : NGHTTP2_STREAM_CLOSED;
}

void StreamOrder::open(std::uint32_t id, bool ends) {
  if (id > next_id_) skipped_ = {next_id_, id};
  next_id_ = id + 2;
  if (!ends) sending_.push_back(id);
  if (sending_.size() <= max_sending) return;
  forgotten_through_ = sending_.front();
  sending_.erase(sending_.begin());
}

}  // namespace penstock::http::h2
