#include "proxy/server/settings/replica.hpp"

#include <sys/utsname.h>

namespace penstock::server {

std::string replica_name(const policy::Server& settings) {
  utsname system{};
  return settings.replica.empty() && ::uname(&system) == 0 ? system.nodename : settings.replica;
}

std::string_view program_version() { return PENSTOCK_VERSION; }

}  // namespace penstock::server
