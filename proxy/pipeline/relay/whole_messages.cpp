#include "proxy/pipeline/relay/whole_messages.hpp"

#include <algorithm>

#include "proxy/net/loop.hpp"

namespace penstock::pipeline {

using http::websocket::Piece;

net::Task<Status> WholeMessages::take(const Piece& piece) {
  const std::string_view payload(piece.payload.data(), piece.payload.size());
  if (is_control(piece.kind)) {
    writer_.add_control_frame(piece.kind, payload);
    co_return Status();
  }
  if (gathered_.size() + payload.size() > max_size)
    co_return Error{Reason::too_large, "a WebSocket message here may be at most 128 MiB"};
  gathered_ += payload;
  if (Status room = co_await memory_.reserve(gathered_.capacity()); !room || !piece.ends_message()) co_return room;
  Result<std::vector<std::string>> checked = co_await check_(std::exchange(gathered_, {}));
  if (!checked) co_return checked.error();
  checked_ = std::move(*checked);
  std::ranges::reverse(checked_);
  kind_ = piece.kind;
  co_return Status();
}

void WholeMessages::write_a_little() {
  const std::string& message = checked_.back();
  if (written_ == 0) writer_.begin_data_frame({kind_, true, message.size()});
  const std::string_view part = std::string_view(message).substr(written_, net::Buffer::block_size / 2);
  writer_.add_payload(part);
  written_ += part.size();
  if (written_ < message.size()) return;
  written_ = 0;
  checked_.pop_back();
  if (checked_.empty()) memory_.set(0);
}

net::Task<Result<http::Chunk>> WholeMessages::read() {
  while (!writer_.has_output()) {
    if (!checked_.empty()) {
      write_a_little();
      continue;
    }
    const Result<std::optional<Piece>> next = parser_.next(input_.data);
    if (!next) co_return next.error();
    if (*next) {
      if (Status taken = co_await take(**next); !taken) co_return taken.error();
      co_await net::Loop::current().checkpoint();
      continue;
    }
    if (input_.last) co_return input_;
    writer_.shrink();
    const Result<http::Chunk> chunk = co_await source_.read();
    if (!chunk) co_return chunk;
    input_ = *chunk;
  }
  co_return http::Chunk{writer_.take_output()};
}

}  // namespace penstock::pipeline
