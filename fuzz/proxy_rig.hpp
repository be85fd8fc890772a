#pragma once

#include <functional>
#include <memory>
#include <string>

#include "fuzz/sockets.hpp"
#include "policy/load/load.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/credentials/startup.hpp"
#include "proxy/ingress/ingress.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/net/socket.hpp"
#include "tests/support/manual_clock.hpp"
#include "tests/support/scratch_directory.hpp"

namespace penstock::fuzz {

/// A loopback port that stands for an upstream.
struct Listener {
  Descriptor socket = *net::listen_on(*Endpoint::parse("127.0.0.1:0"));
  Endpoint endpoint = net::local_endpoint(socket.get());
};

/// A loopback port that takes name lookups and answers none.
struct DeafResolver {
  DeafResolver() {
    net::SocketAddress address(*Endpoint::parse("127.0.0.1:0"));
    require(::bind(socket.get(), address.get(), address.size) == 0, "no port for the resolver");
    endpoint = net::local_endpoint(socket.get());
  }
  bool was_asked() const { return ::recv(socket.get(), nullptr, 0, MSG_DONTWAIT) >= 0; }

  Descriptor socket{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  Endpoint endpoint;
};

/// The parts of a proxy that are slow to make, and so serve every input.
struct Installation {
  explicit Installation(const std::string& policy_text) : policy(*policy::load_text(policy_text, "policy.yaml")) {
    require(credentials::load_secrets(policy, store, secrets).has_value(), "the secrets cannot be read");
  }

  const policy::Policy policy;
  const policy::ToolIdentifier identifier = *policy::ToolIdentifier::create(policy, credentials::read_secret);
  redaction::KnownSecrets secrets;
  credentials::Store store{policy, secrets, system_clock()};
  grants::Table grants{system_clock(), secrets, [](const grants::GrantPtr&, grants::Change) {}};
  std::unique_ptr<audit::Log> log = *audit::Log::open("/dev/null", system_clock());
  const upstream::AddressCheck check{{}};
  const net::UpstreamTls upstream_tls = *net::UpstreamTls::create({});
  const net::ClientTls client_tls = *net::ClientTls::create();
  certs::LeafCache leaves{
      *certs::CertificateAuthority::load_or_create(testing::ScratchDirectory().path("ca"), system_clock()),
      system_clock()};
  DeafResolver resolver;
};

/// A worker's loop, on a clock that the input moves.
struct ManualLoop {
  ManualLoop() { loop.enter(); }

  testing::ManualClock clock;
  net::Loop loop{clock};
};

/// One worker's whole proxy, made afresh so that no input depends on another.
class Worker : public ManualLoop {
 public:
  Worker(Installation& shared, std::function<void(const audit::Record&)> on_record) : shared_(shared) {
    services_.on_record = std::move(on_record);
  }

  net::Task<> serve(Descriptor socket) {
    net::Stream stream(std::move(socket), net::Peer::client);
    pipeline::Arrival arrival{{0, *Endpoint::parse("127.0.0.1:1"), "127.0.0.1:1"}};
    co_await ingress::serve_client(context_, stream, arrival);
  }

 private:
  Installation& shared_;
  net::MemoryBudget memory_{std::size_t{1} << 30U};
  limits::Limiter limiter_{clock};
  upstream::Pool pool_{{net::Resolver(*net::DnsClient::create({&shared_.resolver.endpoint, 1})), shared_.check,
                        shared_.upstream_tls, shared_.policy.upstream.timeouts.connect}};
  pipeline::Services services_{
      std::make_shared<pipeline::Snapshot>(pipeline::Snapshot{shared_.policy, shared_.identifier, shared_.store}),
      *shared_.log,
      limiter_,
      redaction::KnownSecrets::View(shared_.secrets),
      pool_,
      shared_.grants,
      memory_};
  ingress::Context context_{services_, shared_.leaves, shared_.client_tls, nullptr, [](const std::string&) {}};
};

}  // namespace penstock::fuzz
