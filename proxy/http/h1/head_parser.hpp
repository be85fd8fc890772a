#pragma once

#include <cstddef>
#include <string_view>

#include "policy/base/error.hpp"
#include "proxy/http/message.hpp"

namespace penstock::http::h1 {

/// How the end of a body is known.
enum class Framing { none, length, chunked, until_close };

template <class HeadType>
struct Parsed {
  HeadType head;
  Framing framing = Framing::none;
  bool keep_alive = false;
  bool names_websocket = false;  // In its Upgrade field, which its Connection field lists.
};

/// An upstream may fold a field's line or put white space before its colon, which RFC 9112 section 5 has a proxy mend.
enum class Sender { client, upstream };

/// Finds the blank line that ends a head or trailers, looking at each byte once however the bytes arrive.
class HeadFinder {
 public:
  explicit HeadFinder(Sender sender = Sender::client) : sender_(sender) {}

  /// `bytes` only grows from call to call. Gives the size with the blank line, or 0 if that has not come yet.
  Result<std::size_t> find_end(std::string_view bytes);

 private:
  Sender sender_;
  std::size_t searched_ = 0;
  std::size_t line_start_ = 0;
};

// Each takes exactly what HeadFinder found, and refuses whatever two parsers could read differently.
Result<Parsed<RequestHead>> parse_request(std::string_view text);
Result<Parsed<ResponseHead>> parse_response(std::string_view text, std::string_view request_method);
Result<Fields> parse_trailers(std::string_view text, Sender sender = Sender::client);

}  // namespace penstock::http::h1
