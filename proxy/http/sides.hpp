#pragma once

#include "proxy/http/body.hpp"
#include "proxy/http/message.hpp"
#include "proxy/net/upload.hpp"

namespace penstock::net {
class Wire;
}

namespace penstock::http {

/// One exchange as the client's connection presents it, in any HTTP version.
class ClientSide : public Sink {
 public:
  /// The first read answers `Expect: 100-continue`.
  virtual Source& body() = 0;
  /// Queues interim heads, then one final head. Follow the final one with `finish`, even if it has no body.
  virtual void send_head(const ResponseHead& head) = 0;

  /// The handler may set this for as long as it runs. A client that only closes has not withdrawn its upload.
  const net::Upload* upload = nullptr;
};

/// One exchange as an upstream connection presents it, in any HTTP version. Destroying it abandons the exchange.
class UpstreamSide : public Sink {
 public:
  /// Only queues. Follow it with `finish`, even if it has no body.
  virtual void send_head(const RequestHead& head) = 0;
  /// Gives interim heads, then one final head.
  virtual net::Task<Result<ResponseHead>> read_head() = 0;
  virtual Source& body() = 0;
  /// After the whole response: ends when the upstream will take no more of the request.
  virtual net::Task<> stopped_listening() = 0;
  /// Its connection, which it may share. Null while it moves to another.
  virtual const net::Wire* wire() const = 0;
  /// Whether any part of a response has arrived.
  virtual bool has_answered() const = 0;
  /// Whether only the connection's end ended the body, and TLS did not confirm that end.
  virtual bool may_be_cut_short() const { return false; }
};

/// Answers the requests of one client connection. Its tasks are cancelled if the client goes away.
class Handler {
 public:
  virtual ~Handler() = default;

  virtual net::Task<> handle(RequestHead& request, ClientSide& client) = 0;
  /// For a request that could not be read.
  virtual net::Task<> reject(Error error, ClientSide& client) = 0;
};

}  // namespace penstock::http
