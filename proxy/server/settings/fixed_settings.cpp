#include "proxy/server/settings/fixed_settings.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <sys/stat.h>

#include "policy/base/encoding.hpp"
#include "proxy/credentials/secret_reader.hpp"

namespace penstock::server {
namespace {

/// By key. A file that cannot be read is left out, since some operators delete a secret once it is loaded.
std::map<std::string, std::string> digests_of_secret_files(const policy::Policy& policy) {
  std::map<std::string, std::string> digests;
  const auto add = [&](const std::string& key, const std::optional<policy::SecretRef>& file) {
    if (!file || file->kind != policy::SecretRef::Kind::file || is_read_once(file->name)) return;
    if (const Result<Secret> secret = credentials::read_secret(*file)) digests[key] = short_digest(secret->reveal());
  };
  add("audit.key's secret", policy.audit.key);
  if (policy.server.admin) add("server.admin.token's secret", policy.server.admin->token);
  if (policy.server.store) add("server.store.password's secret", policy.server.store->password);
  if (policy.upstream.proxy) add("upstream.proxy.auth's secret", policy.upstream.proxy->auth);
  if (policy.telemetry) {
    for (const auto& [name, file] : policy.telemetry->headers) add("telemetry.headers." + name + "'s secret", file);
  }
  return digests;
}

}  // namespace

std::vector<Endpoint> addresses_of_replicas(const policy::Policy& policy) {
  std::vector<Endpoint> all;
  for (const policy::Replica& replica : policy.server.replicas) {
    for (const policy::Listener& listener : replica.listen) all.push_back(listener.address);
    if (replica.admin && replica.admin->address) all.push_back(*replica.admin->address);
    if (replica.metrics) all.push_back(*replica.metrics);
  }
  std::ranges::sort(all);
  return all;
}

bool is_read_once(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

FixedSettings::FixedSettings(const policy::Policy& running)
    : running_(running), secret_digests_(digests_of_secret_files(running)) {}

Status FixedSettings::check(const policy::Policy& next) const {
  const policy::Policy& running = running_;
  const auto same_socket = [](const policy::Listener& a, const policy::Listener& b) {
    return a.address == b.address && a.mode == b.mode;
  };
  const std::pair<std::string_view, bool> unchanged[] = {
      {"server.listen (addresses, modes or order)",
       std::ranges::equal(running.server.listen, next.server.listen, same_socket)},
      {"server.workers", running.server.workers == next.server.workers},
      {"server.dns_range", running.server.dns_range == next.server.dns_range},
      {"server.admin", running.server.admin == next.server.admin},
      {"server.metrics", running.server.metrics == next.server.metrics},
      {"server.store", running.server.store == next.server.store},
      {"server.replicas (addresses)", addresses_of_replicas(running) == addresses_of_replicas(next)},
      {"audit.path", running.audit.path == next.audit.path},
      {"audit.sync", running.audit.sync == next.audit.sync},
      {"audit.key", running.audit.key == next.audit.key},
      {"audit.max_size", running.audit.max_size == next.audit.max_size},
      {"audit.keep", running.audit.keep == next.audit.keep},
      {"telemetry", running.telemetry == next.telemetry},
      {"upstream.resolvers", running.upstream.resolvers == next.upstream.resolvers},
      {"upstream.proxy", running.upstream.proxy == next.upstream.proxy},
  };
  std::string keys;
  for (const auto& [key, same] : unchanged) {
    if (!same) keys.append(keys.empty() ? "" : ", ").append(key);
  }
  for (const auto& [key, digest] : digests_of_secret_files(running)) {
    const auto first = secret_digests_.find(key);
    if (first != secret_digests_.end() && first->second != digest) keys.append(keys.empty() ? "" : ", ").append(key);
  }
  if (keys.empty()) return {};
  return Error{
      Reason::bad_configuration,
      fmt::format("{}: {} cannot change while the proxy runs; restart it, or undo that change", next.file, keys)};
}

}  // namespace penstock::server
