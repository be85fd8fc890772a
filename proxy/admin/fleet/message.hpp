#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/admin/service/service.hpp"

namespace penstock::server {

/// An admin call on its way from one replica to another, or the reply. In the store it is a line of JSON, and then
/// the body.
struct Message {
  static std::optional<Message> parse(std::string_view text);
  std::string format() const;

  bool is_reply() const { return status != 0; }

  std::int64_t number = 0;  // The caller chose it, and the reply repeats it.
  std::string body;
  // Of a call.
  std::string sender;  // An instance id.
  std::string method;
  std::string path;
  std::optional<std::uint32_t> uid;
  Origin origin;
  // Of a reply.
  int status = 0;
  bool is_lines = false;  // The body is JSON Lines.
};

}  // namespace penstock::server
