#pragma once

#include <string>
#include <string_view>

#include "policy/base/error.hpp"
#include "proxy/http/message.hpp"

namespace penstock::http::websocket {

inline constexpr std::string_view extensions_field = "Sec-WebSocket-Extensions";

/// For a request whose Upgrade field names websocket (RFC 6455 4.2.1).
Status check_request(const RequestHead& request);

/// The Sec-WebSocket-Accept that answers a request with these fields.
std::string accept_for(const Fields& request);

/// For the fields of a 101. No extension may be chosen, since any could hide the payload.
Status check_response(const Fields& response, std::string_view accept);

}  // namespace penstock::http::websocket
