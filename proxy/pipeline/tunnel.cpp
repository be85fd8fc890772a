#include "proxy/pipeline/tunnel.hpp"

#include <fmt/core.h>

#include "proxy/net/until.hpp"
#include "proxy/pipeline/byte_relay.hpp"
#include "proxy/pipeline/hello.hpp"
#include "proxy/pipeline/screen.hpp"

namespace penstock::pipeline {
namespace {

/// Raw bytes have no framing, so only a reset keeps a cut stream from looking complete. Covers cancellation too.
struct ResetUnlessComplete {
  ~ResetUnlessComplete() {
    if (complete) return;
    client.wire().reset_on_close();
    upstream.wire().reset_on_close();
  }

  net::Stream& client;
  net::Stream& upstream;
  bool complete = false;
};

}  // namespace

net::Task<Status> Tunnel::open() {
  journal_.note_tunnel(target_, rule_.mode);
  journal_.allow();
  permit_.note_allowed({target_, false, tool_, rule_}, nullptr);

  Screen screen(Direction::request, journal_.snapshot().policy.redaction.requests, services_.secrets, journal_);
  http::RequestHead no_request;
  if (Status clean = screen.check(no_request, target_.host); !clean) co_return clean;

  Result<Admission> admission = co_await reserve_limits(services_, client_, tool_, rule_, nullptr);
  if (!admission) co_return admission.error();
  admission_ = std::move(*admission);
  if (journal_.snapshot().policy.audit.sync) {
    if (Status recorded = co_await journal_.commit_begin(); !recorded) {
      admission_.refund();
      co_return recorded;
    }
  }

  if (rule_.mode == policy::Mode::passthrough) co_return Status();
  co_return co_await connect();
}

net::Task<Status> Tunnel::carry(net::Stream& stream) {
  if (rule_.mode == policy::Mode::passthrough) {
    if (Status named = co_await check_server_name(stream); !named) {
      admission_.refund();
      co_return named;
    }
    if (Status connected = co_await connect(); !connected) co_return connected;
  }
  ResetUnlessComplete ending{stream, *upstream_};
  if (Status kept = permit_.review(); !kept) co_return kept;
  net::Task<Status> relaying = relay_bytes(stream, *upstream_, journal_.snapshot().policy.upstream.timeouts.idle,
                                           journal_, Meters(admission_.account.get()));
  while (!relaying.done()) {
    co_await net::until(services_.reloaded, relaying);
    if (Status kept = permit_.review(); !kept && !relaying.done()) co_return kept;
  }
  Status relayed = relaying.result();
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

net::Task<Status> Tunnel::connect() {
  if (Status kept = permit_.review(); !kept) co_return kept;
  const upstream::Target target{target_, false, tool_, rule_};
  Result<upstream::Connection> connection = co_await services_.pool.connector().connect(target);
  if (!connection) {
    if (status_of(connection.error().reason) == 403) admission_.refund();
    co_return connection.error();
  }
  journal_.note_address(connection->address);
  upstream_ = std::move(connection->stream);
  co_return permit_.note_address(connection->address);
}

}  // namespace penstock::pipeline
