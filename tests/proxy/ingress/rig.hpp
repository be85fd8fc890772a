#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "policy/load/load.hpp"
#include "proxy/approvals/queue.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/ingress/ingress.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/net/task_group.hpp"
#include "proxy/os/file.hpp"
#include "tests/support/accept.hpp"
#include "tests/support/scratch_directory.hpp"
#include "tests/support/test_loop.hpp"

namespace penstock::testing {

/// One worker's whole proxy on the test's thread and clock, with clients and one upstream worked by hand.
class Rig {
 public:
  /// `rule_keys` is added to the one allow rule, which is for the upstream.
  explicit Rig(std::string_view rule_keys = "")
      : policy_(*policy::load_text(
            fmt::format("{{version: 1, tools: {{default: {{allow: [{{host: 127.0.0.1, ports: {}, {}}}]}}}}}}", port,
                        rule_keys),
            "policy.yaml")) {
    services_.approvals = &approvals;
  }

  HandSocket connect() {
    HandSocket client;
    connections_.add(serve(client.pair()));
    return client;
  }
  /// A new client that has sent this head, without the blank line, and then `body`.
  HandSocket request(std::string_view method = "GET", std::string_view fields = "", std::string_view body = "") {
    HandSocket client = connect();
    client.send(fmt::format("{0} http://127.0.0.1:{1}/ HTTP/1.1\r\nHost: 127.0.0.1:{1}\r\n{2}\r\n{3}", method, port,
                            fields, body));
    loop.settle();
    return client;
  }
  /// The next connection that the proxy made, if it made one.
  std::optional<HandSocket> accept() {
    loop.settle();
    Descriptor accepted = testing::accept_now(listener_);
    if (!accepted) return std::nullopt;
    return HandSocket(std::move(accepted));
  }
  std::string receive(HandSocket& socket) {
    loop.settle();
    return socket.receive();
  }
  /// As the server does each minute.
  void review() {
    services_.reloaded.notify();
    loop.settle();
  }
  /// Ends the proxy, and gives its log.
  std::string finish() {
    loop.settle();
    services_.stopping = true;
    connections_.cancel();
    log_.reset();
    return *read_file(directory_.path("audit.jsonl"), 1U << 20U);
  }

  TestLoop loop;
  net::MemoryBudget memory{std::size_t{1} << 30U};
  redaction::KnownSecrets secrets;
  grants::Table grants{loop.clock, secrets, [this](const grants::GrantPtr& grant, grants::Change) {
                         services_.grant_bindings.evict(*grant);
                       }};
  approvals::Queue approvals{loop.clock, [](const approvals::Request&, const approvals::Outcome&) {}};

 private:
  net::Task<> serve(Descriptor socket) {
    net::Stream stream(std::move(socket), net::Peer::client);
    pipeline::Arrival arrival{{0, local_, local_.to_string()}};
    co_await ingress::serve_client(context_, stream, arrival);
  }

  ScratchDirectory directory_;
  Descriptor listener_ = *net::listen_on(*Endpoint::parse("127.0.0.1:0"));
  const Endpoint local_ = net::local_endpoint(listener_.get());

 public:
  const std::uint16_t port = local_.port;

 private:
  const policy::Policy policy_;
  const policy::ToolIdentifier identifier_ = *policy::ToolIdentifier::create(policy_, credentials::read_secret);
  credentials::Store store_{policy_, secrets, loop.clock};
  std::unique_ptr<audit::Log> log_ = *audit::Log::open(directory_.path("audit.jsonl"), loop.clock);
  limits::Limiter limiter_{loop.clock};
  const upstream::AddressCheck check_{{}};
  const net::UpstreamTls upstream_tls_ = *net::UpstreamTls::create({});
  upstream::Pool pool_{
      {net::Resolver(*net::DnsClient::create({&local_, 1})), check_, upstream_tls_, policy_.upstream.timeouts.connect}};
  pipeline::Services services_{std::make_shared<pipeline::Snapshot>(pipeline::Snapshot{policy_, identifier_, store_}),
                               *log_,
                               limiter_,
                               redaction::KnownSecrets::View(secrets),
                               pool_,
                               grants,
                               memory};
  certs::LeafCache leaves_{*certs::CertificateAuthority::load_or_create(directory_.path("ca"), loop.clock), loop.clock};
  const net::ClientTls client_tls_ = *net::ClientTls::create();
  ingress::Context context_{services_, leaves_, client_tls_};
  net::TaskGroup connections_;
};

}  // namespace penstock::testing
