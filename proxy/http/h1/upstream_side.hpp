#pragma once

#include "proxy/http/h1/reader.hpp"
#include "proxy/http/h1/writer.hpp"
#include "proxy/http/sides.hpp"

namespace penstock::http::h1 {

/// One request and its response on a stream to an upstream. The stream must outlive it.
/// After a 101, the two bodies are the bytes of a WebSocket.
class UpstreamExchange : public UpstreamSide {
 public:
  explicit UpstreamExchange(net::Stream& stream) : stream_(stream), writer_(stream), body_(stream) {
    stream.set_narrow(true);
  }

  void send_head(const RequestHead& head) override;
  void write(std::string_view data) override { writer_.write(data); }
  void finish(const Fields& trailers) override { writer_.finish(trailers); }
  bool full() const override { return stream_.full(); }
  bool keeps_up() const override { return stream_.wire().peer_keeps_up(); }
  net::Task<Status> flush() override { return writer_.flush(); }

  net::Task<Result<ResponseHead>> read_head() override;
  Source& body() override { return body_; }
  net::Task<> stopped_listening() override;
  const net::Wire* wire() const override { return &stream_.wire(); }
  bool has_answered() const override { return answered_ || !stream_.input().empty(); }
  bool may_be_cut_short() const override { return ends_at_close_ && stream_.ended_unannounced(); }

  /// Both messages are complete and nothing else has come, so the stream can carry another exchange.
  bool leaves_stream_reusable() const;

 private:
  Status switch_protocols(const Parsed<ResponseHead>& response);

  net::Stream& stream_;
  Writer writer_;
  BodyReader body_;
  std::string method_;
  std::string websocket_accept_;  // Empty unless the request is a handshake.
  bool answered_ = false;
  bool keep_alive_ = false;
  bool ends_at_close_ = false;
};

}  // namespace penstock::http::h1
