#include "proxy/http/h1/client_side.hpp"

#include "proxy/http/drain.hpp"
#include "proxy/http/h1/reader.hpp"
#include "proxy/http/h1/writer.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::http::h1 {
namespace {

using namespace std::chrono_literals;

constexpr Duration hang_up_interval = 1s;
// To keep a connection, this much of a body that nobody wanted is read and thrown away.
constexpr std::uint64_t max_discarded = 64 * 1024;
constexpr Duration discard_timeout = 5s;

enum class Next { request, tunnel, close, abort };

class RequestBody final : public BodyReader {
 public:
  RequestBody(net::Stream& stream, const Parsed<RequestHead>& request)
      : BodyReader(stream),
        stream_(stream),
        owes_continue_(request.head.has_body && request.head.version == Version::http_1_1 &&
                       request.head.fields.lists("Expect", "100-continue")) {
    expect(request.framing, request.head);
  }

  net::Task<Result<Chunk>> read() override { return owes_continue_ ? invite_and_read() : BodyReader::read(); }
  /// Says whether the client was still waiting to be invited.
  bool withdraw_invitation() { return std::exchange(owes_continue_, false); }

 private:
  net::Task<Result<Chunk>> invite_and_read() {
    owes_continue_ = false;
    stream_.write("HTTP/1.1 100 Continue\r\n\r\n");
    if (Status flushed = co_await stream_.flush(); !flushed) co_return flushed.error();
    co_return co_await BodyReader::read();
  }

  net::Stream& stream_;
  bool owes_continue_;
};

class Exchange final : public ClientSide {
 public:
  Exchange(net::Stream& stream, const Parsed<RequestHead>& request)
      : stream_(stream),
        request_(request.head),
        body_(stream, request),
        writer_(stream),
        keep_alive_(request.keep_alive) {}
  ~Exchange() override {
    // Without a length or chunks, only a reset tells the client that the body was cut.
    if (writer_.framing() == Framing::until_close && !delivered()) stream_.wire().reset_on_close();
  }

  Source& body() override { return body_; }
  void send_head(const ResponseHead& head) override;
  void write(std::string_view data) override { writer_.write(data); }
  void finish(const Fields& trailers) override { writer_.finish(trailers); }
  bool full() const override { return stream_.full(); }
  bool keeps_up() const override { return stream_.wire().peer_keeps_up(); }
  net::Task<Status> flush() override { return is_last_on_connection() ? stream_.end_output() : writer_.flush(); }

  /// What to do with the connection once the handler is done.
  Next next() const;
  bool is_websocket() const { return writer_.has_switched(); }
  bool has_unread_body() const { return !body_.done(); }
  net::Task<bool> discard_body();

 private:
  bool is_last_on_connection() const { return !keep_alive_ && !tunnel_ && writer_.finished() && body_.done(); }
  bool delivered() const { return writer_.finished() && stream_.unsent() == 0; }

  net::Stream& stream_;
  const RequestHead& request_;
  RequestBody body_;
  Writer writer_;
  bool keep_alive_;
  bool tunnel_ = false;
};

void Exchange::send_head(const ResponseHead& head) {
  const bool is_1_0 = request_.version == Version::http_1_0;
  if (head.status == 101) {
    keep_alive_ = false;
    body_.withdraw_invitation();
    body_.expect(Framing::until_close, head);
    writer_.start(head, Framing::none, "Upgrade");
    return writer_.switch_protocols();
  }
  if (head.is_interim()) {
    if (!is_1_0) writer_.start(head, Framing::none, "");
    return;
  }
  tunnel_ = request_.is_connect() && head.status < 300;
  if (tunnel_) return writer_.start(head, Framing::none, "");

  Framing framing = framing_for(head);
  // HTTP/2 can end a response with its head. Here an empty body still needs framing.
  if (!head.content_length && response_may_have_body(request_.method, head.status)) framing = Framing::chunked;
  if (framing == Framing::chunked && is_1_0) framing = Framing::until_close;
  const bool body_is_unwanted = has_unread_body() && head.status >= 300;
  const bool body_is_small = request_.content_length.value_or(max_discarded + 1) <= max_discarded;
  // An uninvited body may or may not follow, so the next request could not be told from it.
  if (body_.withdraw_invitation() || body_.failed() || (body_is_unwanted && !body_is_small) ||
      framing == Framing::until_close || is_draining()) {
    keep_alive_ = false;
  }
  writer_.start(head, framing, !keep_alive_ ? "close" : is_1_0 ? "keep-alive" : "");
}

Next Exchange::next() const {
  if (!delivered()) return Next::abort;
  if (tunnel_) return Next::tunnel;
  return keep_alive_ && !body_.failed() ? Next::request : Next::close;
}

net::Task<bool> Exchange::discard_body() {
  for (std::uint64_t discarded = 0; !body_.done() && discarded <= max_discarded;) {
    const Result<Chunk> chunk = co_await body_.read();
    if (!chunk) break;
    discarded += chunk->data.size();
  }
  co_return body_.done();
}

/// A client that has closed looks just like one that has only finished sending and still wants its reply. So the
/// exchange goes on while bytes move: those sent to a closed socket bring a reset. It also goes on while the upstream
/// is owed some of the request. A WebSocket sees a close for itself, unless its upstream has stalled.
net::Task<> watch_for_hang_up(net::Stream& stream, const Exchange& exchange) {
  net::Progress upload;
  for (Duration stalled{};;) {
    const std::uint64_t traffic = stream.wire().traffic();
    co_await net::sleep_for(hang_up_interval);
    const net::PeerState state = stream.wire().peer_state();
    const bool has_moved = stream.wire().traffic() != traffic;
    if (state == net::PeerState::gone && !(exchange.is_websocket() && has_moved)) co_return;
    if (state != net::PeerState::done_sending || exchange.is_websocket() || has_moved || stream.unsent() > 0) continue;
    const net::Progress before = std::exchange(upload, exchange.upload ? exchange.upload->progress() : std::nullopt);
    stalled = upload == before ? stalled + hang_up_interval : Duration();
    if (!upload || stalled >= net::longest_stall) co_return;
  }
}

Result<Parsed<RequestHead>> parse_if_read(const std::optional<Result<std::string_view>>& text) {
  if (!text) return Error{Reason::bad_request, "the request head took more than 30 seconds"};
  if (!*text) return text->error();
  return parse_request(**text);
}

net::Task<Next> reject(net::Stream& stream, Handler& handler, Error error) {
  if (error.reason == Reason::client_closed) co_return Next::abort;
  const Parsed<RequestHead> nothing;
  Exchange exchange(stream, nothing);
  co_await handler.reject(std::move(error), exchange);
  co_return exchange.next();
}

net::Task<Next> serve_request(net::Stream& stream, Handler& handler) {
  const std::optional<Result<std::string_view>> text = co_await net::within(head_timeout, read_head_text(stream));
  Result<Parsed<RequestHead>> request = parse_if_read(text);
  if (!request) co_return co_await reject(stream, handler, request.error());
  stream.input().shrink();  // The response may take hours.

  Exchange exchange(stream, *request);
  if (net::Task<> handling = handler.handle(request->head, exchange); !handling.done()) {
    net::Task<> watching = watch_for_hang_up(stream, exchange);
    co_await net::first_of(handling, watching);
  }
  if (exchange.next() == Next::request && exchange.has_unread_body()) {
    const std::optional<bool> discarded = co_await net::within(discard_timeout, exchange.discard_body());
    if (discarded != true) co_return Next::close;
  }
  co_return exchange.next();
}

}  // namespace

net::Task<Ending> serve_client(net::Stream& stream, Handler& handler, Duration idle_timeout) {
  Next next = Next::request;
  for (net::Deadline idle(head_timeout); next == Next::request; idle.reset(idle_timeout)) {
    if (stream.input().view() == "\r\n") stream.input().clear();
    if (stream.input().empty()) {
      const std::optional<net::Input> arrived = co_await await_client(stream, idle);
      if (arrived != net::Input::data) co_return Ending::closed;
    }
    next = co_await serve_request(stream, handler);
    if (!stream.input().empty()) co_await net::Loop::current().checkpoint();
  }
  if (next == Next::close) co_await net::close_gently(stream);
  co_return next == Next::tunnel ? Ending::tunnel : Ending::closed;
}

}  // namespace penstock::http::h1
