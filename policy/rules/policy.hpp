#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "policy/base/address.hpp"
#include "policy/base/clock.hpp"
#include "policy/redaction/action.hpp"
#include "policy/rules/credentials/credential.hpp"
#include "policy/rules/credentials/secret_ref.hpp"
#include "policy/rules/location.hpp"
#include "policy/rules/price.hpp"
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
  bool on_freeze = true;

  static bool is_usable(std::string_view text);
};

/// What one of several replicas on a host has for itself.
struct Replica {
  std::string name;
  std::vector<Listener> listen;  // Empty: the server's, as for each of the others that is unset.
  std::optional<Admin> admin;
  std::optional<Endpoint> metrics;
  std::optional<std::string> audit_path;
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
  Duration drain_timeout = std::chrono::seconds(25);
  std::vector<std::string> also_trusted;  // Certificates that clients are given besides the CA's.
  std::string replica;                    // This one's name, if it was given one. Its settings are in force above.
  std::vector<Replica> replicas;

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

struct Telemetry {
  std::string otlp;
  std::vector<std::pair<std::string, SecretRef>> headers;

  bool operator==(const Telemetry&) const = default;
};

/// One entry of `include`: a team's file.
struct Include {
  Location location;
  std::string path;
  std::vector<std::string> tools;   // Globs. No name fits those of two entries.
  std::vector<Cidr> sources;        // If not empty, the only addresses that its tools may match.
  std::optional<std::string> text;  // What is in force: the file, or its last good version. Unset if neither loads.
  std::string problem;              // Why the file as it stands is not in force. Empty if it is.

  bool owns(std::string_view tool) const;
};

/// One entry of `tests`.
struct Expectation {
  Location location;
  std::string tool;  // Names one of Policy::tools.
  std::string method;
  Url url;
  bool allowed;
  std::optional<WallTime> at;
  std::string protocol;  // The key that judges `name`, which is a branch, an MCP tool or a model. May be empty.
  std::string name;
};

/// A loaded policy. Nothing changes it afterwards, so any thread may read it. The loader has resolved every file path
/// in it against the policy's directory.
struct Policy {
  std::string file;    // For messages.
  std::string digest;  // Of its text, and that of the included files.
  std::vector<Tool> tools;
  std::shared_ptr<const Bounds> ceiling;  // May be null.
  std::vector<Include> includes;
  std::vector<std::shared_ptr<const Credential>> credentials;
  std::vector<Price> prices;
  Redaction redaction;
  Audit audit;
  Server server;
  Upstream upstream;
  std::optional<Telemetry> telemetry;
  std::vector<Expectation> tests;
  /// For `diff`: all that is written but rules, limits and tests, in one spelling, by keys such as "server.listen".
  std::map<std::string, std::string> settings;

  /// Null if there is none.
  const Tool* find_tool(std::string_view name) const;
  /// The tool that a person means: the one named, else `default`, else the only one, or the only one that has no
  /// `match.program`. The error lists the tools.
  Result<const Tool*> choose_tool(const std::optional<std::string>& name) const;
};

/// Every secret that the policy refers to.
std::vector<SecretRef> secrets_named(const Policy& policy);

}  // namespace penstock::policy
