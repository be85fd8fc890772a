#pragma once

#include <cstdint>

#include "proxy/http/body.hpp"
#include "proxy/http/h1/head_parser.hpp"
#include "proxy/net/buffer.hpp"

namespace penstock::http::h1 {

/// Takes one body's bytes out of a connection's input and strips their framing. No I/O.
class BodyDecoder {
 public:
  BodyDecoder() = default;
  BodyDecoder(Framing framing, std::uint64_t length, Sender sender = Sender::client);

  /// All of the body that `input` holds, joined in place. A chunk that is empty and not last asks for more input.
  Result<Chunk> decode(net::Buffer& input, Fields& trailers);
  /// The connection ended in good order. Says whether that is a proper end for this body.
  bool end_input();
  bool done() const { return state_ == State::done; }

 private:
  enum class State { counted, until_close, chunk_size, chunk_data, chunk_end, trailers, done };

  std::span<char> take_data(net::Buffer& input, State after);
  /// Each says whether it found all that it needs.
  Result<bool> read_chunk_size(net::Buffer& input);
  Result<bool> read_chunk_end(net::Buffer& input);
  Result<bool> read_trailers(net::Buffer& input, Fields& trailers);

  State state_ = State::done;
  std::uint64_t remaining_ = 0;
  Sender sender_ = Sender::client;
  HeadFinder trailer_finder_;
};

}  // namespace penstock::http::h1
