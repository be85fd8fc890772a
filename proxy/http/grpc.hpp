#pragma once

#include <cstdint>
#include <string_view>

#include "proxy/http/message.hpp"

namespace penstock::http {

/// Whether the body is a run of length-prefixed gRPC messages. gRPC-Web's binary form is.
bool is_grpc(const Head& head);

/// Follows the boundaries of gRPC messages through a body. No I/O.
class GrpcFraming {
 public:
  void advance(std::string_view bytes);
  bool is_between_messages() const { return prefix_read_ == 0 && remaining_ == 0; }
  /// Of the current message; 0 until its prefix is whole.
  std::uint32_t payload_left() const { return prefix_read_ == 0 ? remaining_ : 0; }

 private:
  int prefix_read_ = 0;
  std::uint32_t remaining_ = 0;
};

}  // namespace penstock::http
