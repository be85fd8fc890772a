#include "proxy/server/settings/fixed_settings.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace penstock::server {

Status check_fixed_settings(const policy::Policy& running, const policy::Policy& next) {
  const auto same_socket = [](const policy::Listener& a, const policy::Listener& b) {
    return a.address == b.address && a.mode == b.mode;
  };
  const std::pair<std::string_view, bool> unchanged[] = {
      {"server.listen (addresses, modes or order)",
       std::ranges::equal(running.server.listen, next.server.listen, same_socket)},
      {"server.workers", running.server.workers == next.server.workers},
      {"server.ca", running.server.ca == next.server.ca},
      {"server.dns_range", running.server.dns_range == next.server.dns_range},
      {"server.admin", running.server.admin == next.server.admin},
      {"server.metrics", running.server.metrics == next.server.metrics},
      {"server.store", running.server.store == next.server.store},
      {"audit.path", running.audit.path == next.audit.path},
      {"audit.sync", running.audit.sync == next.audit.sync},
      {"audit.key", running.audit.key == next.audit.key},
      {"audit.max_size", running.audit.max_size == next.audit.max_size},
      {"audit.keep", running.audit.keep == next.audit.keep},
      {"upstream.resolvers", running.upstream.resolvers == next.upstream.resolvers},
      {"upstream.ca_file", running.upstream.ca_file == next.upstream.ca_file},
      {"upstream.proxy", running.upstream.proxy == next.upstream.proxy},
  };
  std::string keys;
  for (const auto& [key, same] : unchanged) {
    if (!same) keys.append(keys.empty() ? "" : ", ").append(key);
  }
  if (keys.empty()) return {};
  return Error{
      Reason::bad_configuration,
      fmt::format("{}: {} cannot change while the proxy runs; restart it, or undo that change", next.file, keys)};
}

}  // namespace penstock::server
