#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "policy/base/error.hpp"
#include "policy/base/host.hpp"

// The messages of SOCKS5 (RFC 1928) and its password method (RFC 1929). No I/O. None is longer than 513 bytes.
namespace penstock::ingress::socks {

inline constexpr char version = 5;
inline constexpr char login_version = 1;

enum class Method : std::uint8_t { anonymous = 0, password = 2, unacceptable = 0xff };

enum class Reply : std::uint8_t {
  succeeded = 0,
  general_failure = 1,
  not_allowed = 2,
  host_unreachable = 4,
  connection_refused = 5,
  timed_out = 6,
  command_not_supported = 7,
  address_type_not_supported = 8,
};

// In each message, `size` is the bytes that it took.

struct Greeting {
  std::size_t size;
  Method method;  // `password` whenever that is offered.
};

struct Login {
  std::size_t size;
  std::string_view user;
  std::string_view password;
};

struct Request {
  std::size_t size;
  Result<Authority> target;
  std::optional<Reply> unsupported;  // Set where the protocol has a reply of its own for the target's error.
};

/// No HTTP request starts with this byte.
constexpr bool starts_like_socks(std::string_view bytes) { return bytes.starts_with(version); }

// Each reads the message at the start of `bytes`, and is empty while that is incomplete.
Result<std::optional<Greeting>> parse_greeting(std::string_view bytes);
Result<std::optional<Login>> parse_login(std::string_view bytes);
Result<std::optional<Request>> parse_request(std::string_view bytes);

Reply reply_for(Reason reason);

}  // namespace penstock::ingress::socks
