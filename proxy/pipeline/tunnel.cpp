#include "proxy/pipeline/tunnel.hpp"

#include <fmt/format.h>

#include "proxy/pipeline/read_hello.hpp"
#include "proxy/pipeline/relay/byte_relay.hpp"
#include "proxy/pipeline/scan/secret_filter.hpp"

namespace penstock::pipeline {
namespace {

// A buffer in and a buffer out, each way.
constexpr std::size_t tunnel_memory = 4 * net::Buffer::block_size;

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
  context_.record.note_tunnel(target_, rule_.mode);
  admission_.allow({target_, false, *context_.tool, rule_}, nullptr);
  http::RequestHead no_request;
  Status status =
      SecretFilter(Direction::request, context_.policy().redaction.requests, context_).check(no_request, target_.host);
  if (status) status = co_await admission_.reserve(tunnel_memory);
  if (status && rule_.mode != policy::Mode::passthrough) status = co_await connect();
  if (!status) admission_.release();
  co_return status;
}

net::Task<Status> Tunnel::carry(net::Stream& stream) {
  if (rule_.mode == policy::Mode::passthrough) {
    Status status = co_await check_server_name(stream);
    if (status) status = co_await connect();
    if (!status) co_return status;
  }
  ResetUnlessComplete ending{stream, *upstream_};
  if (Status kept = admission_.reload_check().review(); !kept) co_return kept;
  const Meters meters = admission_.meters();
  net::Task<Status> relaying = admission_.under_review(relay_bytes(stream, *upstream_, context_, meters));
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

net::Task<Status> Tunnel::connect() {
  if (Status kept = admission_.before_dial(); !kept) co_return kept;
  Result<upstream::Connection> connection = co_await context_.services.pool.connector().connect(admission_.target());
  Status dialled = admission_.after_dial(connection);
  if (dialled && context_.record.owes_begin()) dialled = co_await context_.record.commit_begin();
  if (!dialled) co_return dialled;
  admission_.note_spent(true);
  upstream_ = std::move(connection->stream);
  co_return Status();
}

}  // namespace penstock::pipeline
