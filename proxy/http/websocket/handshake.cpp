#include "proxy/http/websocket/handshake.hpp"

#include <array>

#include <openssl/sha.h>

#include "policy/base/encoding.hpp"

namespace penstock::http::websocket {
namespace {

constexpr std::string_view key_field = "Sec-WebSocket-Key";
constexpr std::size_t key_size = 16;

/// Empty if the field is missing or repeated.
std::string_view only_value(const Fields& fields, std::string_view name) {
  std::optional<std::string_view> found;
  for (const Field field : fields) {
    if (!field.is(name)) continue;
    if (found) return {};
    found = field.value;
  }
  return found.value_or("");
}

Error needs(std::string_view what) { return {Reason::bad_request, "a WebSocket handshake needs " + std::string(what)}; }

}  // namespace

Status check_request(const RequestHead& request) {
  if (request.method != "GET" || request.version != Version::http_1_1 || request.has_body) {
    return needs("GET, HTTP/1.1 and no body");
  }
  if (only_value(request.fields, "Sec-WebSocket-Version") != "13") return needs("Sec-WebSocket-Version: 13");
  const std::optional<std::string> key = base64_decode(only_value(request.fields, key_field));
  if (!key || key->size() != key_size) return needs("one Sec-WebSocket-Key of 16 bytes in base64");
  return {};
}

std::string accept_for(const Fields& request) {
  const std::string text = std::string(only_value(request, key_field)) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return base64_encode({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

Status check_response(const Fields& response, std::string_view accept) {
  if (only_value(response, "Sec-WebSocket-Accept") != accept) {
    return Error{Reason::upstream_failed, "the upstream's Sec-WebSocket-Accept does not answer the key"};
  }
  for (const Field field : response) {
    if (field.is(extensions_field) && !field.value.empty()) {
      return Error{Reason::upstream_failed, "the upstream chose a WebSocket extension, though none was offered"};
    }
  }
  return {};
}

}  // namespace penstock::http::websocket
