#include "proxy/http/h1/upstream_side.hpp"

namespace penstock::http::h1 {

void UpstreamExchange::send_head(const RequestHead& head) {
  method_ = head.method;
  writer_.start(head);
}

net::Task<Result<ResponseHead>> UpstreamExchange::read_head() {
  const Result<std::string_view> text = co_await read_head_text(stream_);
  if (!text) co_return text.error();
  answered_ = true;
  Result<Parsed<ResponseHead>> response = parse_response(*text, method_);
  if (!response) co_return blame(stream_, response.error());
  if (response->head.status == 101) {
    co_return Error{Reason::upstream_failed, "the upstream switched protocols, which it was not asked to"};
  }
  keep_alive_ = response->keep_alive && !response->head.is_interim();
  body_.expect(response->framing, response->head);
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
