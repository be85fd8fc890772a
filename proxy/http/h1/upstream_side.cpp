#include "proxy/http/h1/upstream_side.hpp"

#include "proxy/http/websocket/handshake.hpp"

namespace penstock::http::h1 {

void UpstreamExchange::send_head(const RequestHead& head) {
  method_ = head.method;
  if (head.websocket) websocket_accept_ = websocket::accept_for(head.fields);
  writer_.start(head);
}

Status UpstreamExchange::switch_protocols(const Parsed<ResponseHead>& response) {
  if (websocket_accept_.empty() || !response.names_websocket) {
    return Error{Reason::upstream_failed, "the upstream switched to a protocol that it was not asked for"};
  }
  if (Status valid = websocket::check_response(response.head.fields, websocket_accept_); !valid) return valid;
  writer_.switch_protocols();
  body_.expect(Framing::until_close, response.head);
  return {};
}

net::Task<Result<ResponseHead>> UpstreamExchange::read_head() {
  const Result<std::string_view> text = co_await read_head_text(stream_);
  if (!text) co_return text.error();
  answered_ = true;
  Result<Parsed<ResponseHead>> response = parse_response(*text, method_);
  if (!response) co_return blame(stream_, response.error());
  keep_alive_ = response->keep_alive && !response->head.is_interim();
  ends_at_close_ = response->framing == Framing::until_close;
  body_.expect(response->framing, response->head);
  if (response->head.status == 101) {
    if (Status switched = switch_protocols(*response); !switched) co_return switched.error();
  }
  co_return std::move(response->head);
}

net::Task<> UpstreamExchange::stopped_listening() {
  if (stream_.input().empty()) co_await stream_.fill();
  keep_alive_ = false;
}

bool UpstreamExchange::leaves_stream_reusable() const {
  return keep_alive_ && writer_.finished() && stream_.unsent() == 0 && body_.done() && stream_.input().empty();
}

}  // namespace penstock::http::h1
