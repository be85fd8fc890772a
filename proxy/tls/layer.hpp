#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "proxy/net/wire.hpp"
#include "proxy/tls/context.hpp"

struct bio_st;

namespace penstock::net {

/// OpenSSL over a Wire. It reads straight from the socket, and writes to the wire's output, so a write never blocks.
class TlsLayer {
 public:
  /// `already_read` is the start of the peer's handshake. With an `outer` layer, as through a parent proxy, it reads
  /// and writes through that.
  TlsLayer(Ssl ssl, Wire& wire, Buffer already_read, std::unique_ptr<TlsLayer> outer = nullptr);
  TlsLayer(const TlsLayer&) = delete;

  /// `data` means that the handshake is complete.
  Input continue_handshake();
  /// False if `read` is sure to say that it would block.
  bool may_read() const { return !needs_wire_ || (outer_ ? outer_->may_read() : wire_.may_receive()); }
  Received read(std::span<char> into);
  /// Small pieces are gathered into one record until `seal`.
  void write(std::string_view bytes);
  bool seal();
  bool write_close_notify();

  /// What ALPN chose, if anything.
  std::string_view protocol() const;
  /// The tls-server-end-point of RFC 5929. Empty if the peer's certificate has none.
  std::string channel_binding() const;
  std::size_t unsealed() const { return gathered_.size(); }
  /// While a server renegotiates, what is written waits unsealed. Reading carries the handshake on.
  bool is_renegotiating() const { return is_renegotiating_; }
  /// Whether reading has written to the wire's output since the last call. The peer may be waiting for that.
  bool take_has_answered() { return std::exchange(has_answered_, false) || (outer_ && outer_->take_has_answered()); }
  /// The peer closed the socket with no close_notify, so what it sent may have been cut short.
  bool ended_unannounced() const { return at_end_; }
  /// About what OpenSSL holds beyond an idle connection's state.
  std::size_t footprint() const;
  /// Why OpenSSL failed; empty if the cause was the socket's.
  const std::string& failure() const { return failure_; }

 private:
  static int read_for_openssl(bio_st* bio, char* into, int size);
  static int write_for_openssl(bio_st* bio, const char* bytes, int size);
  static long control_for_openssl(bio_st* bio, int command, long number, void* pointer);

  Input outcome_of(int result);
  void encrypt(std::string_view bytes);

  std::unique_ptr<TlsLayer> outer_;
  Ssl ssl_;
  Wire& wire_;
  Buffer already_read_;
  Buffer gathered_;
  std::string failure_;
  std::size_t provoked_ = 0;  // Bytes that OpenSSL wrote in answer to what it read, after the handshake.
  bool reading_ = false;
  bool has_answered_ = false;
  bool is_renegotiating_ = false;
  bool needs_wire_ = false;  // OpenSSL holds nothing that a read would give.
  bool at_end_ = false;
  bool write_failed_ = false;
};

}  // namespace penstock::net
