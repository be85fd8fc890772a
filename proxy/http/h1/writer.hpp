#pragma once

#include <string>
#include <string_view>

#include "proxy/http/h1/head_parser.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::http::h1 {

/// How to frame a body for a peer that knows chunks.
Framing framing_for(const Head& head);

void append_request_head(std::string& out, const RequestHead& head);
/// `connection` is the value of the Connection field, if any.
void append_response_head(std::string& out, const ResponseHead& head, Framing framing, std::string_view connection);

/// Queues messages on a stream.
class Writer {
 public:
  explicit Writer(net::Stream& stream) : stream_(stream) {}

  void start(const RequestHead& head);
  void start(const ResponseHead& head, Framing framing, std::string_view connection);
  void write(std::string_view data);
  /// Only a chunked body can carry trailers; otherwise they are dropped.
  void finish(const Fields& trailers);
  net::Task<Status> flush();

  /// After a 101: bytes go as they are, and the flush that follows `finish` ends the stream's output.
  void switch_protocols();
  bool has_switched() const { return switched_; }

  Framing framing() const { return framing_; }
  bool finished() const { return finished_; }

 private:
  net::Stream& stream_;
  Framing framing_ = Framing::none;
  bool finished_ = false;
  bool switched_ = false;
};

}  // namespace penstock::http::h1
