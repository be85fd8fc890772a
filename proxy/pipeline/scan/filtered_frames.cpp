#include "proxy/pipeline/scan/filtered_frames.hpp"

namespace penstock::pipeline {
namespace {

using http::websocket::CloseCode;
using http::websocket::Opcode;
using http::websocket::Piece;

static_assert(redaction::Scanner::max_held <= http::websocket::FrameWriter::max_lag);

Error left_in_mid_message(net::Peer sender) {
  if (sender == net::Peer::client) return {Reason::client_closed, "the client went away inside a WebSocket message"};
  return {Reason::upstream_failed, "the upstream went away inside a WebSocket message"};
}

}  // namespace

FilteredFrames::FilteredFrames(http::Source& source, net::Peer sender, SecretFilter& filter)
    : source_(source), sender_(sender), parser_(sender), writer_(sender), messages_(filter), controls_(filter) {}

Status FilteredFrames::pass_data(const Piece& piece) {
  const Content content = piece.kind == Opcode::text ? Content::text : Content::unmaskable;
  const auto output = messages_.feed(piece.payload, content, piece.ends_message());
  if (!output) return output.error();
  if (piece.starts_frame) writer_.begin_data_frame(piece.frame);
  writer_.add_payload(output->released);
  writer_.add_payload(output->front);
  return {};
}

Status FilteredFrames::pass_control(const Piece& piece) {
  const auto output = controls_.feed(piece.payload, Content::text, true);
  if (!output) return output.error();
  writer_.add_control_frame(piece.kind, output->front);
  return {};
}

Status FilteredFrames::take(Result<http::Chunk> chunk) {
  // After its Close frame, many a peer drops the connection with no ceremony.
  if (!chunk && has_seen_close()) chunk = http::Chunk{.last = true};
  if (!chunk) return chunk.error();
  for (;;) {
    const Result<std::optional<Piece>> next = parser_.next(chunk->data);
    if (!next) {
      objection_ = CloseCode::protocol_error;
      return next.error();
    }
    const std::optional<Piece>& piece = *next;
    if (!piece) break;
    if (Status clean = is_control(piece->kind) ? pass_control(*piece) : pass_data(*piece); !clean) {
      objection_ = CloseCode::policy_violation;
      return clean;
    }
  }
  if (chunk->last && !has_seen_close() && !parser_.is_between_messages()) return left_in_mid_message(sender_);
  at_end_ = chunk->last;
  return {};
}

net::Task<Result<http::Chunk>> FilteredFrames::read() {
  may_close_ = writer_.is_between_frames();
  while (taken_ && !at_end_ && !writer_.has_output()) {
    net::Task<Result<http::Chunk>> reading = source_.read();
    if (!reading.done()) writer_.shrink();
    Result<http::Chunk> chunk = co_await reading;
    taken_ = take(std::move(chunk));
  }
  failed_ = !taken_ && !writer_.has_output();
  if (failed_) co_return taken_.error();
  // Until the next read, this chunk may or may not have been passed on.
  may_close_ = may_close_ && writer_.is_between_frames();
  co_return http::Chunk{writer_.take_output(), at_end_};
}

std::string_view FilteredFrames::close_frame(CloseCode code, std::string_view reason, std::string_view farewell) {
  const bool has_passed_close = has_seen_close() && !objection_;
  if (!may_close_ || at_end_ || has_passed_close) return {};
  if (!farewell.empty() && parser_.is_between_messages()) {
    writer_.begin_data_frame({Opcode::text, true, farewell.size()});
    writer_.add_payload(farewell);
  }
  writer_.add_close(code, reason);
  return http::Chunk{writer_.take_output()}.text();
}

}  // namespace penstock::pipeline
