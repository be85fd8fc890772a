#pragma once

#include "proxy/http/body.hpp"
#include "proxy/http/h1/body_decoder.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::http::h1 {

inline Sender sender_of(const net::Stream& stream) {
  return stream.peer() == net::Peer::client ? Sender::client : Sender::upstream;
}

/// Takes the next head out of the stream. The text is valid until its input is next filled or shrunk.
net::Task<Result<std::string_view>> read_head_text(net::Stream& stream);

/// A parser's complaint, as the fault of the peer that sent the bytes.
Error blame(const net::Stream& stream, Error error);

/// The body that comes next on a stream.
class BodyReader : public Source {
 public:
  explicit BodyReader(net::Stream& stream) : stream_(stream) {}

  void expect(Framing framing, const Head& head) {
    decoder_ = {framing, head.content_length.value_or(0), sender_of(stream_)};
  }
  net::Task<Result<Chunk>> read() override;
  void widen(std::int32_t /*window*/) override { stream_.set_narrow(false); }
  bool done() const { return decoder_.done(); }
  /// The stream can no longer be trusted to be at a message's start.
  bool failed() const { return failed_; }

 private:
  net::Stream& stream_;
  BodyDecoder decoder_;
  bool failed_ = false;
};

}  // namespace penstock::http::h1
