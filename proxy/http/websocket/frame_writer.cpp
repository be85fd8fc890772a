#include "proxy/http/websocket/frame_writer.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

#include <openssl/rand.h>

namespace penstock::http::websocket {
namespace {

MaskingKey random_key() {
  // One call for many frames: a call costs more than a small frame does.
  thread_local std::array<MaskingKey, 64> pool;
  thread_local std::size_t left = 0;
  if (left == 0) {
    if (RAND_bytes(reinterpret_cast<unsigned char*>(pool.data()), sizeof pool) != 1) std::abort();
    left = pool.size();
  }
  return pool[--left];
}

}  // namespace

void FrameWriter::begin_data_frame(FrameHead frame) {
  // These carry nothing, and any number of them could queue behind one byte that lags.
  if (frame == FrameHead{Opcode::continuation, false, 0} && !begun_.empty()) return;
  const bool splits = !frame.final && frame.length > max_waiting_fragment;
  if (splits) frame.length -= max_lag;
  begun_.push_back({frame, frame.final || splits});
  if (splits) begun_.push_back({{Opcode::continuation, false, max_lag}, false});
}

void FrameWriter::add_payload(std::string_view payload) {
  payload = write_payload(payload);
  while (is_between_frames() && !begun_.empty()) {
    const auto [frame, streams] = begun_.front();
    const std::uint64_t needed = streams ? std::min<std::uint64_t>(frame.length, 1) : frame.length;
    if (waiting_.size() + payload.size() < needed) break;
    begun_.pop_front();
    write_head(frame);
    write_payload(waiting_.view());
    waiting_.clear();
    payload = write_payload(payload);
  }
  if (!payload.empty()) waiting_.append(payload);
}

void FrameWriter::add_control_frame(Opcode opcode, std::string_view payload) {
  write_head({opcode, true, payload.size()});
  write_payload(payload);
}

void FrameWriter::add_close(CloseCode code, std::string_view reason) {
  const auto number = static_cast<unsigned>(code);
  std::string payload{static_cast<char>(number >> 8U), static_cast<char>(number)};
  add_control_frame(Opcode::close, payload.append(reason.substr(0, max_short_length - payload.size())));
}

void FrameWriter::shrink() {
  waiting_.shrink();
  output_.shrink();
}

void FrameWriter::write_head(const FrameHead& frame) {
  const std::span<char> head = output_.prepare(max_frame_head_size);
  std::size_t size = 0;
  const auto put = [&](std::uint64_t byte) { head[size++] = static_cast<char>(byte); };
  const std::size_t extended = extended_length_size(frame.length);
  put((frame.final ? final_bit : 0) | static_cast<unsigned>(frame.opcode));
  put((masks_ ? mask_bit : 0) | (extended == 8 ? length_in_8_bytes : extended == 2 ? length_in_2_bytes : frame.length));
  for (std::size_t i = extended; i > 0; --i) put(frame.length >> (8 * (i - 1)));
  if (masks_) {
    key_ = random_key();
    for (const char byte : key_.bytes) head[size++] = byte;
  }
  output_.commit(size);
  unwritten_ = frame.length;
}

std::string_view FrameWriter::write_payload(std::string_view payload) {
  const std::size_t size = std::min<std::uint64_t>(payload.size(), unwritten_);
  if (size == 0) return payload;
  const std::span<char> room = output_.prepare(size).first(size);
  payload.copy(room.data(), size);
  if (masks_) key_.apply(room);
  output_.commit(size);
  unwritten_ -= size;
  return payload.substr(size);
}

}  // namespace penstock::http::websocket
