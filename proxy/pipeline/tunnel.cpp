#include "proxy/pipeline/tunnel.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/decide/decision.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/pipeline/admit/certificate_hint.hpp"
#include "proxy/pipeline/read_hello.hpp"
#include "proxy/pipeline/relay/byte_relay.hpp"
#include "proxy/pipeline/scan/secret_filter.hpp"
#include "proxy/tls/reset_unless_complete.hpp"

namespace penstock::pipeline {
namespace {

// A buffer in and a buffer out, each way.
constexpr std::size_t tunnel_memory = 4 * net::Buffer::block_size;

constexpr Duration time_to_be_told = std::chrono::seconds(5);

// Not masked: it repeats the client's words, so a mask would confirm a guess at a short password.
net::Task<bool> tell_and_close(TunnelSession& session, net::Stream& client, Error error) {
  co_await session.tell(error);
  co_await net::close_gently(client);
  co_return true;
}

}  // namespace

net::Task<bool> tell_in_its_own_protocol(RequestContext& context, net::Stream& client, const Authority& server,
                                         Error error) {
  for (const TunnelProtocol* protocol : context.services.tunnel_protocols) {
    if (!protocol->is_spoken_by(client.input().view())) continue;
    const std::unique_ptr<TunnelSession> session = protocol->open(context, client, server);
    session->is_refused = true;
    const std::optional<Status> opened = co_await net::within(time_to_be_told, session->read_opening());
    if (opened) co_await net::within(time_to_be_told, tell_and_close(*session, client, error));
    co_return true;
  }
  co_return false;
}

net::Task<Status> Tunnel::admit(const policy::Rule& rule, bool takes_limits) {
  admission_.allow({target_, false, context_.requester(), rule}, nullptr);
  http::RequestHead no_request;
  Status status =
      SecretFilter(Direction::request, context_.policy().redaction.requests, context_).check(no_request, target_.host);
  context_.is_sending = status.has_value();
  if (status && takes_limits) status = co_await admission_.reserve(tunnel_memory);
  if (status && !takes_limits) status = co_await context_.record.commit_begin();
  co_return status;
}

net::Task<Status> Tunnel::open() {
  context_.record.note_tunnel(target_, rule_.mode);
  if (rule_.protocol) co_return Status();
  Status status = co_await admit(rule_, true);
  if (status && rule_.mode != policy::Mode::passthrough) status = co_await connect(admission_.target());
  if (!status) admission_.release();
  co_return status;
}

net::Task<Status> Tunnel::carry_session(net::Stream& stream) {
  const auto& protocols = context_.services.tunnel_protocols;
  session_ =
      (*std::ranges::find(protocols, rule_.protocol->key, &TunnelProtocol::key))->open(context_, stream, target_);
  admission_.reload_check().note_session(*session_);
  net::Task<Status> running = admission_.under_review(run_session(stream));
  const Status status = co_await running;
  admission_.release();
  upstream_.reset();
  if (status || session_->has_said_goodbye()) co_return Status();
  context_.record.fail(status.error());
  if (can_be_told(status.error().reason)) {
    co_await net::within(time_to_be_told, tell_and_close(*session_, stream, status.error()));
  }
  co_return status;
}

net::Task<Status> Tunnel::run_session(net::Stream& stream) {
  if (Status read = co_await session_->read_opening(); !read) co_return read;
  const Result<const policy::Rule*> rule = session_->rule_in(*context_.tool);
  if (!rule) co_return rule.error();
  context_.record.note_decision({*rule});
  if (Status timely = policy::check_hours(context_.requester(), **rule); !timely) co_return timely;
  const std::optional<IpAddress> followed = session_->follows_up();
  if (Status admitted = co_await admit(**rule, !followed); !admitted) co_return admitted;

  upstream::Target target = admission_.target();
  if (followed) target.addresses = {&*followed, 1};
  credential_.open((*rule)->credential.get());
  Status status;
  if (!credential_.empty() && !followed) status = co_await credential_.fetch_ahead(admission_, target);
  if (status) status = co_await connect(target);
  if (status && !credential_.empty() && !followed) status = co_await credential_.sign();
  if (!status) co_return status;
  status = co_await session_->join(*upstream_, target, credential_);
  if (!status) co_return with_certificate_hint(status.error(), (*rule)->credential.get());
  if (followed) co_return status;

  const Meters meters = admission_.meters();
  net::Task<Status> relaying = relay_bytes(stream, *upstream_->stream, context_, meters, session_.get());
  const credentials::Injection* login = credential_.empty() ? nullptr : credential_.login();
  if (login == nullptr || !login->ends) co_return co_await relaying;
  net::Task<> lease = net::sleep_for(*login->ends - net::Loop::current().now());
  co_await net::first_of(relaying, lease);
  if (relaying.done()) co_return relaying.result();
  co_return Error{Reason::credential_unavailable,
                  fmt::format("the lease of the credential '{}' has ended; connect again", (*rule)->credential->name)};
}

net::Task<Status> Tunnel::carry(net::Stream& stream) {
  if (rule_.protocol) co_return co_await carry_session(stream);
  if (rule_.mode == policy::Mode::passthrough) {
    Status status = co_await check_server_name(stream);
    if (status) status = co_await connect(admission_.target());
    if (!status) co_return status;
  }
  net::ResetUnlessComplete ending{stream, *upstream_->stream};
  if (Status kept = admission_.reload_check().review(); !kept) co_return kept;
  const Meters meters = admission_.meters();
  net::Task<Status> relaying = admission_.under_review(relay_bytes(stream, *upstream_->stream, context_, meters));
  const Status relayed = co_await relaying;
  ending.complete = !relayed.has_error();
  co_return relayed;
}

net::Task<Status> Tunnel::check_server_name(net::Stream& stream) {
  const Result<net::ClientHello> hello = co_await read_hello(stream);
  if (!hello) co_return hello.error();
  const std::optional<Host>& name = hello->server_name;
  // RFC 6066 3: an address is never sent as a server name.
  if (name ? *name == target_.host : target_.host.address().has_value()) co_return Status();
  co_return Error{Reason::host_mismatch, fmt::format("the TLS server name is {}, but the tunnel is bound for {}",
                                                     name ? name->text() : "missing", target_.host.text())};
}

net::Task<Status> Tunnel::connect(const upstream::Target& target) {
  if (Status kept = admission_.before_dial(); !kept) co_return kept;
  Result<upstream::Connection> connection = co_await context_.services.pool.connector().connect(target);
  Status dialled = admission_.after_dial(connection);
  if (dialled && context_.record.owes_begin()) dialled = co_await context_.record.commit_begin();
  if (!dialled) co_return dialled;
  admission_.note_spent(true);
  upstream_ = std::move(*connection);
  co_return Status();
}

}  // namespace penstock::pipeline
