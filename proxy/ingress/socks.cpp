#include "proxy/ingress/socks.hpp"

#include <array>

#include "proxy/ingress/intercept.hpp"
#include "proxy/ingress/socks_parser.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/pipeline/admit/identity.hpp"
#include "proxy/pipeline/opening.hpp"

namespace penstock::ingress {
namespace {

constexpr Duration handshake_timeout = std::chrono::seconds(30);
constexpr Duration hang_up_interval = std::chrono::seconds(1);

/// Each step queues its answer, which goes out when the client is next waited for.
class Handshake {
 public:
  Handshake(Context& context, net::Stream& stream, pipeline::Client& client, pipeline::Opening& opening)
      : services_(context.services), stream_(stream), client_(client), opening_(opening) {}

  net::Task<Status> run() {
    if (Status greeted = co_await greet(); !greeted) co_return greeted;
    const Result<socks::Request> request = co_await read(socks::parse_request);
    if (!request) {
      if (can_be_told(request.error().reason)) reply(socks::Reply::general_failure);
      co_return request.error();
    }
    net::Task<Status> admitting = opening_.admit(request->target);
    net::Task<> client_gone = hang_up();
    co_await net::first_of(admitting, client_gone);
    if (!admitting.done()) co_return stream_.broken();
    Status admitted = admitting.result();
    reply(admitted ? socks::Reply::succeeded
                   : request->unsupported.value_or(socks::reply_for(admitted.error().reason)));
    if (!admitted) co_return admitted;
    co_return co_await stream_.flush();
  }

 private:
  net::Task<Status> greet() {
    const Result<socks::Greeting> greeting = co_await read(socks::parse_greeting);
    if (!greeting) co_return greeting.error();
    if (greeting->method == socks::Method::password) co_return co_await log_in();
    Status accepted = check_login();
    if (accepted && greeting->method == socks::Method::unacceptable) {
      accepted = Error{Reason::bad_request, "the SOCKS5 client offers neither a password nor to do without one"};
    }
    answer(socks::version, static_cast<char>(accepted ? socks::Method::anonymous : socks::Method::unacceptable));
    co_return accepted;
  }

  net::Task<Status> log_in() {
    answer(socks::version, static_cast<char>(socks::Method::password));
    const Result<socks::Login> login = co_await read(socks::parse_login);
    if (!login) co_return login.error();
    client_.login = pipeline::Login{std::string(login->user), std::string(login->password)};
    if (pipeline::must_learn_grant(services_, client_)) co_await pipeline::learn_grant(services_);
    Status accepted = check_login();
    answer(socks::login_version, accepted ? 0 : 1);
    co_return accepted;
  }

  /// Other reasons to refuse this client wait for its request, so that the record says where it was going.
  Status check_login() {
    const Result<const policy::Tool*> tool = pipeline::identify(opening_.context());
    if (tool) return {};
    const Reason reason = tool.error().reason;
    if (reason == Reason::proxy_auth_required || (client_.login && reason == Reason::unknown_tool)) return tool.error();
    return {};
  }

  template <class Message>
  net::Task<Result<Message>> read(Result<std::optional<Message>> (*parse)(std::string_view)) {
    if (Status flushed = co_await stream_.flush(); !flushed) co_return flushed.error();
    for (;;) {
      Result<std::optional<Message>> message = parse(stream_.input().view());
      if (!message) co_return message.error();
      if (*message) {
        stream_.input().take((*message)->size);
        co_return std::move(**message);
      }
      const std::optional<net::Input> outcome = co_await net::before(deadline_, stream_.fill());
      if (!outcome) co_return Error{Reason::client_timeout, "the SOCKS5 handshake took more than 30 seconds"};
      if (*outcome != net::Input::data) co_return stream_.broken();
    }
  }

  /// So that a client that gives up does not keep its place in line.
  net::Task<> hang_up() {
    do {
      co_await net::sleep_for(hang_up_interval);
    } while (stream_.wire().peer_state() == net::PeerState::open);
  }

  void answer(char version, char code) {
    const std::array<char, 2> bytes{version, code};
    stream_.write({bytes.data(), bytes.size()});
  }

  /// The bound address is always 0.0.0.0:0. No client needs it, and it would show the proxy's network.
  void reply(socks::Reply code) {
    const std::array<char, 10> bytes{socks::version, static_cast<char>(code), 0, 1};
    stream_.write({bytes.data(), bytes.size()});
  }

  pipeline::Services& services_;
  net::Stream& stream_;
  pipeline::Client& client_;
  pipeline::Opening& opening_;
  net::Deadline deadline_{handshake_timeout};
};

}  // namespace

net::Task<> serve_socks_client(Context& context, net::Stream& stream, pipeline::Arrival& arrival) {
  {
    pipeline::Opening opening(context.services, arrival);
    opening.context().record.note_socks();
    Handshake handshake(context, stream, arrival.client, opening);
    const Status admitted = co_await handshake.run();
    if (admitted) {
      const bool is_inspected = co_await opening.serve(stream);
      if (is_inspected) co_await intercept(context, stream, arrival, opening.take_context());
      co_return;
    }
    opening.context().record.fail(admitted.error());
  }
  co_await net::close_gently(stream);
}

}  // namespace penstock::ingress
