#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/address.hpp"
#include "policy/base/clock.hpp"
#include "policy/redaction/action.hpp"
#include "policy/rules/credential.hpp"
#include "policy/rules/location.hpp"
#include "policy/rules/price.hpp"
#include "policy/rules/secret_ref.hpp"
#include "policy/rules/tool.hpp"
#include "policy/rules/url.hpp"

namespace penstock::redaction {
struct DetectorChoice;
}

namespace penstock::policy {

struct Redaction {
  redaction::Action requests = redaction::Action::mask;
  std::vector<SecretRef> values;
  std::shared_ptr<const redaction::DetectorChoice> detectors;  // Null: the default choice.
};

struct Audit {
  static constexpr std::size_t largest_max_body = std::size_t{1} << 20U;

  std::optional<std::string> path;  // Unset: stdout.
  AuditDetail detail = AuditDetail::metadata;
  std::size_t max_body = std::size_t{16} << 10U;
  bool sync = false;
  std::optional<SecretRef> key;
  std::optional<std::uint64_t> max_size;  // Unset: no rotation.
  std::optional<std::uint64_t> keep;      // Unset: all rotated files.
};

struct Listener {
  enum class Mode { proxy, transparent, dns };

  Location location;
  Endpoint address;
  Mode mode = Mode::proxy;
  std::optional<std::string> tool;  // Names one of Policy::tools.
  std::vector<Cidr> from;           // The clients that it serves. Empty, on loopback only: all.

  bool serves(const IpAddress& client) const;
  /// Whether a grant for this tool counts here.
  bool honours_grant(std::string_view granted) const { return mode != Mode::dns && (!tool || *tool == granted); }
};

std::string_view name_of(Listener::Mode mode);

struct CaFiles {
  std::string cert;
  std::string key;

  bool operator==(const CaFiles&) const = default;
};

/// Where the admin API listens: on `address` if that is set, else on `socket`.
struct Admin {
  std::string socket;
  std::optional<Endpoint> address;
  std::optional<SecretRef> token;  // The loader requires it with `address`.

  bool operator==(const Admin&) const = default;
};

/// The Redis or Valkey server that replicas share.
struct Store {
  Authority authority;
  bool tls = false;
  std::string user;  // Empty: the default user.
  std::optional<SecretRef> password;
  std::uint64_t database = 0;

  bool operator==(const Store&) const = default;
};

struct Webhook {
  std::string url;  // Empty if it is a reference.
  std::optional<SecretRef> secret_url;
  bool on_approval = true;
  bool on_deny = true;
  bool on_secret = true;

  static bool is_usable(std::string_view text);
};

struct Server {
  std::vector<Listener> listen;                // Never empty: the loader supplies 127.0.0.1:3128.
  std::optional<std::size_t> workers;          // Unset: the CPUs that the process may use.
  std::optional<CaFiles> ca;                   // Unset: made once in the state directory.
  std::optional<std::size_t> max_connections;  // Unset: from the descriptor limit.
  std::size_t max_connections_per_client = 8192;
  std::optional<std::size_t> max_memory;           // Unset: from what the process may use.
  Cidr dns_range = *Cidr::parse("198.18.0.0/15");  // IPv4, and a /24 or wider.
  std::optional<Admin> admin;
  Duration approval_timeout = std::chrono::minutes(5);
  std::optional<Endpoint> metrics;
  std::optional<Webhook> webhook;
  std::optional<Store> store;  // Unset: in memory.

  /// Only then are the addresses of `dns_range` synthetic.
  bool has_dns_listener() const;
};

struct Timeouts {
  Duration connect = std::chrono::seconds(10);
  Duration first_byte = std::chrono::minutes(10);
  Duration idle = std::chrono::minutes(10);
};

/// The HTTP proxy through which upstreams are reached.
struct ParentProxy {
  Authority authority;
  std::optional<SecretRef> auth;  // USER:PASSWORD
  std::vector<HostPattern> bypass;
  bool resolves_names = false;
  bool tls = false;

  bool carries(const Host& host) const;
  /// The parent is given this host's name, and the proxy never learns its address.
  bool resolves(const Host& host) const { return resolves_names && !host.address() && carries(host); }

  bool operator==(const ParentProxy&) const = default;
};

struct Upstream {
  std::vector<Endpoint> resolvers;  // Empty: the system's.
  std::optional<std::string> ca_file;
  Timeouts timeouts;
  std::optional<ParentProxy> proxy;
};

/// One entry of `tests`.
struct Expectation {
  Location location;
  std::string tool;  // Names one of Policy::tools.
  std::string method;
  Url url;
  bool allowed;
};

/// A loaded policy. Nothing changes it afterwards, so any thread may read it. The loader has resolved every file path
/// in it against the policy's directory.
struct Policy {
  std::string file;  // For messages.
  std::vector<Tool> tools;
  std::vector<std::shared_ptr<const Credential>> credentials;
  std::vector<Price> prices;
  Redaction redaction;
  Audit audit;
  Server server;
  Upstream upstream;
  std::vector<Expectation> tests;

  /// Null if there is none.
  const Tool* find_tool(std::string_view name) const;
  /// The tool that a person means: the one named, else `default`, else the only one, or the only one that has no
  /// `match.program`. The error lists the tools.
  Result<const Tool*> choose_tool(const std::optional<std::string>& name) const;
};

}  // namespace penstock::policy
