// Any frames, from a client or from an upstream, give only messages that HTTP/1.1 would frame the same way.

#include <sys/socket.h>

#include "fuzz/sockets.hpp"
#include "fuzz/target.hpp"
#include "proxy/http/h1/writer.hpp"
#include "proxy/http/h2/client_side.hpp"
#include "proxy/http/h2/upstream_side.hpp"
#include "proxy/net/loop.hpp"
#include "tests/support/manual_clock.hpp"

namespace {

using namespace penstock;
using namespace penstock::http;
using namespace std::string_literals;

const std::string empty_settings = "\0\0\0\4\0\0\0\0\0"s;

void require_one_head(const std::string& text) {
  const Result<std::size_t> size = h1::HeadFinder().find_end(text);
  require(size ? *size == text.size() : size.error().reason == Reason::too_large, "not one head: " + text);
}

net::Task<> read_body(Source& body, const Head& head, Sink* echo) {
  std::uint64_t size = 0;
  for (bool last = false; !last;) {
    const Result<Chunk> chunk = co_await body.read();
    if (!chunk) co_return;
    size += chunk->data.size();
    last = chunk->last;
    require(size <= head.content_length.value_or(size), "a body is longer than its head says");
    if (echo != nullptr) echo->write(chunk->text());
  }
  require(head.has_body ? size == head.content_length.value_or(size) : size == 0, "a body is not as its head says");
}

class Echo final : public Handler {
 public:
  net::Task<> handle(RequestHead& request, ClientSide& client) override {
    std::string text;
    h1::append_request_head(text, request);
    require_one_head(text);
    ResponseHead response;
    response.status = 200;
    response.has_body = true;
    client.send_head(response);
    co_await read_body(client.body(), request, &client);
    client.finish(client.body().trailers());
    co_await client.flush();
  }
  net::Task<> reject(Error error, ClientSide& /*client*/) override {
    require(!error.message.empty(), "a refusal without a cause");
    co_return;
  }
};

net::Task<> act_as_server(Descriptor socket) {
  net::Stream stream(std::move(socket), net::Peer::client);
  Echo echo;
  co_await h2::serve_client(stream, echo, std::chrono::minutes(1));
}

net::Task<std::shared_ptr<h2::UpstreamConnection>> no_other() { co_return nullptr; }

net::Task<> act_as_client(Descriptor socket) {
  const auto connection =
      h2::UpstreamConnection::start(std::make_unique<net::Stream>(std::move(socket), net::Peer::upstream));
  const std::unique_ptr<UpstreamSide> upstream = connection->open(no_other);
  RequestHead request;
  request.method = "GET";
  request.host = "a.test";
  request.target = "/";
  upstream->send_head(request);
  upstream->finish({});
  for (;;) {
    const Result<ResponseHead> head = co_await upstream->read_head();
    if (!head) co_return;
    std::string text;
    h1::append_response_head(text, *head, h1::framing_for(*head), "");
    require_one_head(text);
    if (head->is_interim()) continue;
    if (head->has_body) co_await read_body(upstream->body(), *head, nullptr);
    co_return;
  }
}

void converse(net::Task<> (*act)(Descriptor), const std::string& bytes) {
  testing::ManualClock clock;
  net::Loop loop(clock);
  loop.enter();
  const auto settle = [&] {
    for (int turn = 0; turn < 4; ++turn) loop.run_once(false);
  };
  auto [peer, own] = fuzz::socket_pair();
  const net::Task<> acting = act(std::move(own));
  const std::size_t half = bytes.size() / 2;
  for (const std::string& piece : {bytes.substr(0, half), bytes.substr(half)}) {
    settle();
    ::send(peer.get(), piece.data(), piece.size(), MSG_NOSIGNAL);
  }
  settle();
  peer = Descriptor();
  for (int step = 0; step < 8 && !acting.done(); ++step) {
    settle();
    clock.advance(std::chrono::seconds(2));
  }
  require(acting.done(), "the session outlived its connection");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string frames = empty_settings + std::string(reinterpret_cast<const char*>(data), size);
  converse(act_as_server, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frames);
  converse(act_as_client, frames);
  return 0;
}
