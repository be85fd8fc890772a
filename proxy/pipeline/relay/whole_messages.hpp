#pragma once

#include <functional>
#include <string>
#include <vector>

#include "proxy/http/body.hpp"
#include "proxy/http/websocket/frame_parser.hpp"
#include "proxy/http/websocket/frame_writer.hpp"
#include "proxy/net/fairness/memory_budget.hpp"

namespace penstock::pipeline {

/// What one peer of a WebSocket sends, with each message gathered whole and replaced by what `check` makes of it.
/// Control frames do not wait.
class WholeMessages final : public http::Source {
 public:
  static constexpr std::size_t max_size = std::size_t{128} << 20U;
  using Check = std::function<net::Task<Result<std::vector<std::string>>>(std::string)>;

  WholeMessages(http::Source& source, net::Peer sender, net::AccountPtr account, Check check)
      : source_(source), parser_(sender), writer_(sender), check_(std::move(check)), memory_(std::move(account)) {}

  net::Task<Result<http::Chunk>> read() override;

 private:
  net::Task<Status> take(const http::websocket::Piece& piece);
  void write_a_little();

  http::Source& source_;
  http::websocket::FrameParser parser_;
  http::websocket::FrameWriter writer_;
  Check check_;
  net::MemoryCharge memory_;
  http::Chunk input_;
  std::string gathered_;
  std::vector<std::string> checked_;  // Still to be written, the next one last.
  http::websocket::Opcode kind_ = http::websocket::Opcode::text;
  std::size_t written_ = 0;  // Of the next one.
};

}  // namespace penstock::pipeline
