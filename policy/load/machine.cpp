#include "policy/load/machine.hpp"

#include <algorithm>

#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"

namespace penstock::policy {
namespace {

std::string find_project(const Machine& machine) {
  std::vector<std::string> wide{"/tmp", "/var/tmp", "/dev/shm", "/run"};
  for (const std::string& home : {machine.path_variable("HOME"), account_home()}) {
    // What is in these runs unasked.
    for (const char* place : {"", "/.config", "/.local/bin", "/.local/share"})
      wide.push_back(home.empty() ? "" : real_path(home + place));
  }
  const auto is_too_wide = [&](const std::string& directory) {
    return directory.empty() || is_within(directory, "/proc") || is_within(directory, "/sys") ||
           std::ranges::any_of(wide, [&](const std::string& each) { return is_within(each, directory); });
  };
  std::string start = real_path(".");
  if (is_too_wide(start)) return {};
  for (std::string directory = start; !is_too_wide(directory); directory.resize(directory.rfind('/'))) {
    struct stat status{};
    if (::lstat((directory + "/.git").c_str(), &status) == 0 && status.st_uid == ::geteuid()) return directory;
  }
  return start;
}

}  // namespace

std::vector<std::string> as_entries(const Environment& environment) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : environment) entries.emplace_back(name).append("=").append(value);
  return entries;
}

std::string Machine::variable(std::string_view name) const {
  const auto found = environment.find(name);
  return found == environment.end() ? std::string() : found->second;
}

std::string Machine::path_variable(std::string_view name) const {
  std::string path = variable(name);
  return path.starts_with('/') ? path : std::string();
}

std::vector<std::string> Machine::trusted_search_path() const {
  std::vector<std::string> directories;
  const std::string search_path = variable("PATH");
  for (std::string_view rest = search_path; !rest.empty();) {
    std::string directory(take_until(rest, ':'));
    if (!directory.starts_with('/')) continue;
    directory.insert(0, root);
    const bool is_ours =
        !project.empty() && (is_within(directory, project) || is_within(real_path(directory), project));
    const bool is_anothers =
        directory.ends_with("/node_modules/.bin") || ::access((directory + "/../pyvenv.cfg").c_str(), F_OK) == 0;
    if (!is_ours && !is_anothers) directories.push_back(std::move(directory));
  }
  return directories;
}

std::string Machine::find_program(std::string_view name) const {
  for (std::string& path : trusted_search_path()) {
    const std::string real = real_path(path.append("/").append(name));
    // `npm link` makes such links into a project.
    if (!real.empty() && (project.empty() || !is_within(real, project))) return path;
  }
  return {};
}

Machine this_machine() {
  Machine machine;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    std::string_view value = *entry;
    const std::string_view name = take_until(value, '=');
    machine.environment.emplace(name, value);
  }
  machine.project = find_project(machine);
  if (const auto state = state_directory()) machine.cache_directory = *state + "/answers";
  return machine;
}

}  // namespace penstock::policy
