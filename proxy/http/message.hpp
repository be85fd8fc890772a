#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/http/fields.hpp"

namespace penstock::http {

inline constexpr std::size_t max_head_size = 64 * 1024;
inline constexpr std::size_t max_fields = 256;
inline constexpr std::chrono::seconds head_timeout{30};

enum class Version { http_1_0, http_1_1, http_2 };

/// As ALPN spells it.
std::string_view name_of(Version version);

/// What requests and responses share, in every HTTP version. `fields` has nothing that concerns one connection, and
/// neither Host nor Content-Length: each version writes those afresh.
struct Head {
  Fields fields;
  /// May be set without a body, as in the reply to HEAD.
  std::optional<std::uint64_t> content_length;
  bool has_body = false;
};

struct RequestHead : Head {
  Version version = Version::http_1_1;
  std::string method;
  std::string scheme;      // In lower case. Empty unless the client gave a whole URL.
  std::string authority;   // Of that URL, or the target of a CONNECT.
  std::string host;        // The Host field.
  std::string target;      // The path and query as written; empty for CONNECT.
  bool websocket = false;  // Asks to become a WebSocket, which only HTTP/1.1 can.

  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
  /// The authority to name to the upstream.
  const std::string& stated_authority() const { return host.empty() ? authority : host; }
  bool is_connect() const { return method == "CONNECT"; }
  bool is_idempotent() const;
};

struct ResponseHead : Head {
  int status = 0;
  std::string phrase;

  bool is_interim() const { return status < 200; }
};

/// Method and status alone say whether a response has a body.
bool response_may_have_body(std::string_view method, int status);

/// Whether a field concerns one connection only, whatever the Connection field says.
bool is_hop_by_hop(Field field);

}  // namespace penstock::http
