#include "policy/load/chosen_file.hpp"

#include <cerrno>

#include <sys/stat.h>

#include "policy/load/load.hpp"

namespace penstock::policy {
namespace {

// A broken link or a closed directory may hide a policy, and a looser one must not take its place.
bool may_exist(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

}  // namespace

std::optional<std::string> chosen_file(const std::optional<std::string>& flag, const Machine& machine) {
  if (flag) return flag;
  if (std::string named = machine.variable("PENSTOCK_POLICY"); !named.empty()) return named;
  for (const std::string& directory : policy_directories(machine)) {
    if (std::string path = directory + "/policy.yaml"; may_exist(path)) return path;
  }
  return std::nullopt;
}

}  // namespace penstock::policy
