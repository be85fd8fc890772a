#include "proxy/http/h2/client_side.hpp"

#include <vector>

#include "proxy/http/drain.hpp"
#include "proxy/http/git_push.hpp"
#include "proxy/http/h2/session.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/net/task_group.hpp"

namespace penstock::http::h2 {
namespace {

constexpr Duration time_to_close = std::chrono::seconds(1);

class ClientExchange final : public Exchange<ClientSide> {
 public:
  explicit ClientExchange(Result<RequestHead> request) : request_(std::move(request)) {}
  // NO_ERROR tells a client that has its whole response to stop sending (RFC 9113 8.1).
  ~ClientExchange() override { detach(is_complete() ? NGHTTP2_NO_ERROR : NGHTTP2_INTERNAL_ERROR); }

  net::Task<> serve(Handler& handler);
  void send_head(const ResponseHead& head) override;
  net::Task<Result<Chunk>> read() override;
  /// For a request whose stream is already gone.
  void abandon() { fail(NGHTTP2_CANCEL, {Reason::client_closed, "the client's stream was reset"}); }

 private:
  net::Task<> reset_by_client();

  Result<RequestHead> request_;
  bool owes_continue_ = false;
};

net::Task<> ClientExchange::reset_by_client() {
  while (!failure() || is_complete()) co_await failed().wait();
}

net::Task<> ClientExchange::serve(Handler& handler) {
  if (!request_) {
    co_await handler.reject(request_.error(), *this);
    co_return;
  }
  RequestHead& request = *request_;
  request.has_body = request.content_length ? *request.content_length > 0 : !has_ended_empty();
  // HTTP/1.1 servers want a length for these even when it is zero.
  if (!request.has_body && (request.method == "POST" || request.method == "PUT")) request.content_length = 0;
  owes_continue_ = request.has_body && request.fields.lists("expect", "100-continue");

  net::Task<> handling = handler.handle(request, *this);
  net::Task<> reset = reset_by_client();
  co_await net::first_of(handling, reset);
}

void ClientExchange::send_head(const ResponseHead& head) {
  if (session() == nullptr) return;
  const std::string status = std::to_string(head.status);
  const auto list = field_list({{":status", status}}, head.fields, head.content_length);
  nghttp2_session* raw = session()->get();
  const int outcome = head.is_interim() ? nghttp2_submit_headers(raw, NGHTTP2_FLAG_NONE, id(), nullptr, list.data(),
                                                                 list.size(), nullptr)
                                        : nghttp2_submit_response(raw, id(), list.data(), list.size(),
                                                                  head.has_body ? Session::data_provider() : nullptr);
  owes_continue_ = owes_continue_ && head.is_interim();
  note_head_queued();
  session()->send_soon();
  if (outcome < 0) fail(NGHTTP2_INTERNAL_ERROR, {Reason::client_closed, nghttp2_strerror(outcome)});
}

net::Task<Result<Chunk>> ClientExchange::read() {
  if (std::exchange(owes_continue_, false)) {
    ResponseHead invitation;
    invitation.status = 100;
    send_head(invitation);
  }
  return Channel::read();
}

class ClientSession final : public Session {
 public:
  ClientSession(net::Stream& stream, Handler& handler, Duration idle_timeout)
      : Session(stream), handler_(handler), idle_timeout_(idle_timeout) {}

  net::Task<> serve();

 private:
  void on_request(std::int32_t id, Result<RequestHead>&& head) override;
  void after_input() override;
  net::Task<> serve_exchange(std::unique_ptr<ClientExchange> exchange);
  net::Task<> idled_too_long();
  net::Task<> go_away_when_draining();

  Handler& handler_;
  Duration idle_timeout_;
  net::Deadline idle_{head_timeout};
  bool timing_a_head_ = false;
  std::size_t running_ = 0;
  std::vector<std::unique_ptr<ClientExchange>> arrived_;
  net::TaskGroup exchanges_;
};

void ClientSession::on_request(std::int32_t id, Result<RequestHead>&& head) {
  if (head && opens_git_push_over_http_2(*head)) {
    nghttp2_submit_goaway(get(), NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR, nullptr, 0);
  }
  ClientExchange& exchange = *arrived_.emplace_back(std::make_unique<ClientExchange>(std::move(head)));
  if (id == 0) return exchange.abandon();
  exchange.attach(*this, id);
}

void ClientSession::after_input() {
  if (!arrived_.empty() || (timing_a_head_ && !is_within_fields())) {
    timing_a_head_ = false;
    idle_.reset(idle_timeout_);
  }
  if (is_within_fields() && !std::exchange(timing_a_head_, true)) idle_.reset(head_timeout);
  for (auto& exchange : arrived_) exchanges_.add(serve_exchange(std::move(exchange)));
  arrived_.clear();
}

net::Task<> ClientSession::serve_exchange(std::unique_ptr<ClientExchange> exchange) {
  ++running_;
  co_await exchange->serve(handler_);
  if (--running_ == 0 && !timing_a_head_) idle_.reset(idle_timeout_);
}

net::Task<> ClientSession::idled_too_long() {
  for (;; idle_.reset(idle_timeout_)) {
    co_await idle_.expired();
    if (running_ == 0 || timing_a_head_) break;
  }
  terminate(NGHTTP2_NO_ERROR);
  co_await net::sleep_for(time_to_close);
}

/// RFC 9113 6.8: the first GOAWAY stops new requests, and the second names the last that will be answered.
net::Task<> ClientSession::go_away_when_draining() {
  co_await draining();
  if (has_ended()) co_return;
  nghttp2_submit_shutdown_notice(get());
  send_soon();
  co_await net::sleep_for(drain_grace);
  nghttp2_submit_goaway(get(), NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(get()), NGHTTP2_NO_ERROR,
                        nullptr, 0);
  send_soon();
}

net::Task<> ClientSession::serve() {
  std::optional<Error> fault;
  {
    net::Task<std::optional<Error>> running = run();
    net::Task<> idled = idled_too_long();
    const net::Task<> leaving = go_away_when_draining();
    co_await net::first_of(running, idled);
    if (running.done()) fault = running.result();
  }
  arrived_.clear();
  // An exchange whose response has just gone out still has to note that it is complete.
  co_await net::Loop::current().yield();
  exchanges_.cancel();
  if (fault) {
    ClientExchange for_the_record(std::move(*fault));
    for_the_record.abandon();
    co_await for_the_record.serve(handler_);
  }
}

}  // namespace

net::Task<> serve_client(net::Stream& stream, Handler& handler, Duration idle_timeout) {
  {
    ClientSession session(stream, handler, idle_timeout);
    co_await session.serve();
  }
  net::Task<> closing = net::close_gently(stream);
  net::Task<> timeout = net::sleep_for(time_to_close);
  co_await net::first_of(closing, timeout);
}

}  // namespace penstock::http::h2
