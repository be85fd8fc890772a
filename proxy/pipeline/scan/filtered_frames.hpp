#pragma once

#include <optional>

#include "proxy/http/body.hpp"
#include "proxy/http/websocket/frame_parser.hpp"
#include "proxy/http/websocket/frame_writer.hpp"
#include "proxy/pipeline/scan/message_scan.hpp"

namespace penstock::pipeline {

/// What one peer of a WebSocket sends, as it leaves the filter: parsed, scanned and framed afresh.
class FilteredFrames final : public http::Source {
 public:
  FilteredFrames(http::Source& source, net::Peer sender, SecretFilter& filter);

  net::Task<Result<http::Chunk>> read() override;

  /// Whether `read` has failed, as opposed to whatever it was being copied to.
  bool has_failed() const { return failed_; }
  /// The close code to send, if `read` failed because of the peer's frames.
  std::optional<http::websocket::CloseCode> objection() const { return objection_; }
  bool has_seen_close() const { return parser_.has_seen_close(); }

  /// A Close frame to follow what has been read; empty where none may follow. No `read` may be under way. A `farewell`
  /// goes before it as a message, unless another is unfinished.
  std::string_view close_frame(http::websocket::CloseCode code, std::string_view reason, std::string_view farewell);

 private:
  Status take(Result<http::Chunk> chunk);
  Status pass_data(const http::websocket::Piece& piece);
  Status pass_control(const http::websocket::Piece& piece);

  http::Source& source_;
  net::Peer sender_;
  http::websocket::FrameParser parser_;
  http::websocket::FrameWriter writer_;
  MessageScan messages_;
  MessageScan controls_;  // Apart, since a control frame may come in the middle of a message.
  Status taken_;          // A failure waits here for the frames before it to be read.
  std::optional<http::websocket::CloseCode> objection_;
  bool at_end_ = false;
  bool failed_ = false;
  bool may_close_ = true;
};

}  // namespace penstock::pipeline
