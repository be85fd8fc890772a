#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <sys/un.h>
#include <unistd.h>

#include "certs/authority.hpp"
#include "policy/base/clock.hpp"
#include "policy/load/machine.hpp"
#include "policy/load/sections/replica.hpp"
#include "proxy/cli/doctor/checks.hpp"
#include "proxy/dns/responder.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/os/descriptor.hpp"
#include "proxy/os/file.hpp"
#include "proxy/server/settings/ca_source.hpp"

namespace penstock::cli {
namespace {

using Level = Finding::Level;

constexpr unsigned first_open_port = 1024;

Finding port_finding(std::string name, const Endpoint& address, const Result<Descriptor>& socket) {
  if (socket) return {std::move(name), address.to_string() + " is free"};
  std::string fix = "change the address in the policy, or stop what has the port, unless that is this proxy";
  if (address.port != 0 && address.port < first_open_port && ::geteuid() != 0) {
    fix = "use a port from 1024 on, or give penstock CAP_NET_BIND_SERVICE";
  }
  return Finding::of(std::move(name), socket.error(), std::move(fix));
}

Finding check_admin_socket(const std::string& path) {
  std::error_code ignored;
  if (path.size() >= sizeof(sockaddr_un::sun_path) ||
      (std::filesystem::exists(path, ignored) && !std::filesystem::is_socket(path, ignored))) {
    return Finding::of("admin API",
                       {Reason::bad_configuration, path + " is too long for a socket, or is another kind of file"},
                       "change server.admin");
  }
  if (::access(std::filesystem::absolute(path).parent_path().c_str(), W_OK | X_OK) == 0) return {"admin API", path};
  const Error error = file_error("make", path);
  return Finding::of("admin API", error, "make its directory for this user, or change server.admin");
}

/// The sockets stay open in `held`, so that two settings with one address show.
void check_ports(const policy::Server& server, std::vector<Result<Descriptor>>& held, Findings& findings) {
  const auto check_tcp = [&](const char* name, const Endpoint& address) {
    findings.push_back(port_finding(name, address, held.emplace_back(net::listen_on(address))));
  };
  for (const policy::Listener& listener : server.listen) {
    check_tcp("listener", listener.address);
    if (listener.mode != policy::Listener::Mode::dns) continue;
    const Result<Descriptor>& socket = held.emplace_back(dns::bind_datagrams(listener.address));
    findings.push_back(port_finding("listener (UDP)", listener.address, socket));
  }
  if (server.metrics) check_tcp("metrics", *server.metrics);
  if (server.admin && server.admin->address) check_tcp("admin API", *server.admin->address);
  if (server.admin && !server.admin->address) findings.push_back(check_admin_socket(server.admin->socket));
}

/// The ports and the log of the replica that was named, or else of each.
void check_replicas(const policy::Policy& policy, Findings& findings) {
  std::vector<Result<Descriptor>> held;
  if (policy.server.replicas.empty() || !policy.server.replica.empty()) {
    check_ports(policy.server, held, findings);
    return check_audit_log(policy, findings);
  }
  for (const policy::Replica& replica : policy.server.replicas) {
    policy::Policy own{.audit = policy.audit, .server = policy.server};
    policy::become_replica(own, replica);
    Findings found;
    check_ports(own.server, held, found);
    check_audit_log(own, found);
    for (Finding& finding : found) {
      finding.name += " of replica " + replica.name;
      findings.push_back(std::move(finding));
    }
  }
}

Finding check_authority(const policy::Policy& policy) {
  const policy::Server& server = policy.server;
  if (const Status read = server::check_also_trusted(policy); !read)
    return Finding::of("CA", read.error(), "correct server.ca.also_trust");
  const std::string fix = "correct server.ca, or remove it to have a CA made";
  if (server.ca) {
    const auto loaded = certs::CertificateAuthority::load(server.ca->cert, server.ca->key, system_clock());
    return loaded ? Finding{"CA", server.ca->cert} : Finding::of("CA", loaded.error(), fix);
  }
  const Result<std::string> state = state_directory();
  const std::string certificate = state ? certs::certificate_path_in(*state) : "";
  if (real_path(certificate).empty()) return {"CA", "the first start makes one"};
  const auto loaded = certs::CertificateAuthority::load(certificate, *state + "/ca.key", system_clock());
  if (loaded) return {"CA", certificate};
  return Finding::of("CA", loaded.error(), "restore ca.pem and ca.key, or remove both to have a new CA made");
}

Finding check_firewall_program() {
  policy::Machine machine = policy::this_machine();
  machine.environment["PATH"] += ":/usr/sbin:/sbin";
  for (const char* name : {"nft", "iptables-restore"}) {
    if (std::string path = machine.find_program(name); !path.empty()) return {"firewall", std::move(path)};
  }
  return {"firewall", "`penstock firewall` has neither nft nor iptables to load its rules with", Level::warning,
          "for a sidecar or a gateway, install the packages nftables and netbase"};
}

}  // namespace

Findings check_serve(const LoadedPolicy& policy) {
  Findings findings{check_state_directory(policy && policy->server.ca ? Level::warning : Level::missing)};
  if (policy) {
    findings.push_back(check_authority(*policy));
    check_replicas(*policy, findings);
    check_secrets(*policy, findings);
  }
  findings.push_back(check_firewall_program());
  return findings;
}

}  // namespace penstock::cli
