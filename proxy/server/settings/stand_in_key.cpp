#include "proxy/server/settings/stand_in_key.hpp"

#include "proxy/audit/write/id.hpp"
#include "proxy/os/file.hpp"

namespace penstock::server {

Secret stand_in_key() {
  const std::string fresh(audit::Id::generate().text());
  const Result<std::string> directory = state_directory();
  if (!directory || !make_private_directory(*directory)) return Secret(fresh);
  const std::string path = *directory + "/stand-ins.key";
  static_cast<void>(create_file(path, fresh, 0600));
  const Result<std::string> kept = read_file(path, fresh.size());
  return Secret(kept && kept->size() == fresh.size() ? *kept : fresh);
}

}  // namespace penstock::server
