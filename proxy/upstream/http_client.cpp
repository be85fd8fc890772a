#include "proxy/upstream/http_client.hpp"

#include <algorithm>

#include "policy/base/text.hpp"
#include "policy/rules/url.hpp"
#include "proxy/http/h1/upstream_side.hpp"
#include "proxy/upstream/connector.hpp"

namespace penstock::upstream {
namespace {

constexpr int max_interim_heads = 8;

bool has_control_byte(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == 0x7F; });
}

net::Task<Result<HttpResponse>> read_response(http::UpstreamSide& upstream) {
  Result<http::ResponseHead> head = co_await upstream.read_head();
  for (int count = 0; head && head->is_interim(); ++count) {
    if (count == max_interim_heads) co_return Error{Reason::upstream_failed, "too many interim responses"};
    head = co_await upstream.read_head();
  }
  if (!head) co_return head.error();
  HttpResponse response{head->status, std::move(head->fields)};
  for (bool more = head->has_body; more;) {
    const Result<http::Chunk> chunk = co_await upstream.body().read();
    if (!chunk) co_return chunk.error();
    if (response.body.size() + chunk->data.size() > max_http_response_size) {
      co_return Error{Reason::upstream_failed, "the response is larger than 1 MiB"};
    }
    response.body += chunk->text();
    more = !chunk->last;
  }
  co_return std::move(response);
}

}  // namespace

Result<http::RequestHead> head_for(const HttpRequest& request, const policy::Url& url) {
  http::RequestHead head;
  head.method = request.method;
  head.host = url.authority.port == (url.tls ? 443 : 80) ? url.authority.host.bracketed() : url.authority.to_string();
  head.target = url.path;
  const std::string_view written = std::string_view(request.url).substr(0, request.url.find('#'));
  head.target += written.substr(std::min(written.find('?'), written.size()));
  if (has_control_byte(head.target) || head.target.find(' ') != std::string::npos) {
    return Error{Reason::bad_request, "the URL holds a space or a control character"};
  }
  head.fields = request.fields;
  for (const http::Field field : head.fields) {
    if (is_token(field.name) && !has_control_byte(field.value)) continue;
    return Error{Reason::bad_request, "the field " + printable(field.name) + " would hold a control character"};
  }
  if (!head.fields.find("User-Agent")) head.fields.add("User-Agent", "penstock");
  head.has_body = !request.body.empty();
  if (head.has_body || head.method == "POST" || head.method == "PUT") head.content_length = request.body.size();
  return head;
}

net::Task<Result<HttpResponse>> send_request(Connector& connector, HttpRequest request, Plaintext plaintext) {
  const Result<policy::Url> url = policy::Url::parse(request.url);
  if (!url) co_return url.error();
  const Result<http::RequestHead> head = head_for(request, *url);
  if (!head) co_return head.error();
  const bool only_loopback = !url->tls && plaintext == Plaintext::loopback_only;
  const Result<Connection> connection = co_await connector.connect_to_service(url->authority, url->tls, only_loopback);
  if (!connection) co_return connection.error();

  http::h1::UpstreamExchange exchange(*connection->stream);
  exchange.send_head(*head);
  if (head->has_body) exchange.write(request.body);
  exchange.finish({});
  const Status sent = co_await exchange.flush();
  if (!sent) co_return sent.error();
  co_return co_await read_response(exchange);
}

}  // namespace penstock::upstream
