#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <cctz/time_zone.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "certs/trust.hpp"
#include "policy/base/text.hpp"
#include "policy/load/load.hpp"
#include "proxy/audit/write/rotation.hpp"
#include "proxy/cli/doctor/checks.hpp"
#include "proxy/cli/doctor/trial_directory.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/os/file.hpp"
#include "proxy/server/resources.hpp"
#include "proxy/tls/context.hpp"

namespace penstock::cli {
namespace {

using Level = Finding::Level;

// A package manager opens a few hundred at once.
constexpr std::size_t enough_connections = 1000;

void check_policy(const LoadedPolicy& policy, Findings& findings) {
  const std::string fix = "correct the file, and run `penstock check`";
  if (!policy) return findings.push_back(Finding::of("policy", policy.error(), fix));
  findings.push_back({"policy", policy->file == policy::built_in_file ? "the built-in one" : policy->file});
  for (const policy::Include& team : policy->includes) {
    if (team.problem.empty()) continue;
    findings.push_back(Finding::of("policy", {Reason::bad_configuration, team.problem}, fix, Level::warning));
  }
}

Finding check_roots(const policy::Upstream& upstream) {
  if (const auto tls = net::UpstreamTls::create(upstream.ca_file); !tls) {
    return Finding::of("roots", tls.error(), "have upstream.ca_file name a readable file of PEM certificates");
  }
  const std::string roots = certs::system_roots_pem();
  std::size_t count = 0;
  for (auto at = roots.find("-----BEGIN"); at != std::string::npos; at = roots.find("-----BEGIN", at + 1)) ++count;
  if (count != 0) return {"roots", fmt::format("{} from the system", count)};
  return {"roots", "the system has none, so no public server can be verified",
          upstream.ca_file ? Level::warning : Level::missing, "install the package ca-certificates"};
}

Finding check_resolver(const policy::Upstream& upstream) {
  std::vector<std::string> servers;
  servers.reserve(upstream.resolvers.size());
  for (const Endpoint& server : upstream.resolvers) servers.push_back(server.to_string());
  if (!servers.empty()) return {"resolver", fmt::format("{}, from the policy", fmt::join(servers, ", "))};

  const Result<std::string> settings = read_file("/etc/resolv.conf", std::size_t{1} << 20U);
  for (std::string_view rest = settings ? std::string_view(*settings) : ""; !rest.empty();) {
    constexpr std::string_view key = "nameserver";
    const std::string_view line = trim(take_until(rest, '\n'));
    if (line.starts_with(key)) servers.emplace_back(trim(line.substr(key.size())));
  }
  if (!servers.empty()) return {"resolver", fmt::format("{}, from /etc/resolv.conf", fmt::join(servers, ", "))};
  if (upstream.proxy && upstream.proxy->resolves_names) return {"resolver", "the parent proxy"};
  return {"resolver", "/etc/resolv.conf names no server, so only 127.0.0.1 is asked", Level::warning,
          "add a nameserver line to it, or set upstream.resolvers"};
}

Finding check_time_zones() {
  cctz::time_zone zone;
  if (cctz::load_time_zone("Europe/Paris", &zone)) return {"time zones", "installed"};
  return {"time zones", "there are none, so a rule's `when` can only use UTC", Level::warning,
          "install the package tzdata"};
}

Finding check_descriptors(const policy::Server& settings) {
  const std::size_t fitting = server::connections_that_fit(settings.workers.value_or(server::usable_cpus()));
  const std::size_t wanted = settings.max_connections.value_or(enough_connections);
  if (fitting >= wanted) return {"descriptors", fmt::format("room for {} connections", fitting)};
  return {"descriptors", fmt::format("room for only {} connections, not {}", fitting, wanted), Level::warning,
          "raise the hard limit, with LimitNOFILE in a unit, --ulimit nofile for a container, or nofile in "
          "/etc/security/limits.conf"};
}

}  // namespace

Findings check_common(const LoadedPolicy& policy) {
  Findings findings;
  check_policy(policy, findings);
  const policy::Policy defaults;
  const policy::Policy& settings = policy ? *policy : defaults;
  findings.insert(findings.end(), {check_roots(settings.upstream), check_resolver(settings.upstream),
                                   check_time_zones(), check_descriptors(settings.server)});
  return findings;
}

void check_secrets(const policy::Policy& policy, Findings& findings) {
  const std::size_t before = findings.size();
  std::vector<policy::SecretRef> seen;
  for (const policy::SecretRef& reference : policy::secrets_named(policy)) {
    if (std::ranges::find(seen, reference) != seen.end()) continue;
    seen.push_back(reference);
    if (const auto secret = credentials::read_secret(reference); !secret) {
      findings.push_back(Finding::of("secrets", secret.error(), "put the secret there"));
    }
  }
  if (findings.size() != before) return;
  findings.push_back({"secrets", seen.empty() ? "none is needed" : fmt::format("{} can be read", seen.size())});
}

void check_audit_log(const policy::Policy& policy, Findings& findings) {
  if (!policy.audit.path) return;
  if (std::error_code ignored; std::filesystem::is_directory(*policy.audit.path, ignored)) {
    return findings.push_back(Finding::of(
        "audit log", {Reason::bad_configuration, *policy.audit.path + " is a directory"}, "name a file in audit.path"));
  }
  if (const Status fit = policy.audit.max_size && !real_path(*policy.audit.path).empty()
                             ? audit::check_rotatable(*policy.audit.path)
                             : Status();
      !fit) {
    return findings.push_back(Finding::of("audit log", fit.error(), "change audit.path"));
  }
  const std::string& path = *policy.audit.path;
  const std::string directory = std::filesystem::absolute(path).parent_path();
  // It is not opened, since the reader of a pipe would see it end.
  const bool is_usable =
      ::access(path.c_str(), W_OK) == 0 || (errno == ENOENT && ::access(directory.c_str(), W_OK | X_OK) == 0);
  if (is_usable) return findings.push_back({"audit log", path});
  const Error error = file_error("write to", path);
  findings.push_back(Finding::of("audit log", error, "make its directory for this user, or change audit.path"));
}

Finding check_state_directory(Level level) {
  const Result<std::string> state = state_directory();
  const TrialDirectory trial(state);
  if (trial.path()) return {"state directory", *state};
  return Finding::of("state directory", trial.path().error(),
                     "set XDG_STATE_HOME to a directory that this user can write to", level);
}

}  // namespace penstock::cli
