#include "proxy/sandbox/files/paths.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include <glob.h>
#include <sys/stat.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"

namespace penstock::sandbox {
namespace {

constexpr std::size_t max_links = 40;

}  // namespace

ResolvedPath resolve(const std::string& path) {
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(path, error);
  return resolve({.path = "/", .error = error.value(), .mode = S_IFDIR}, absolute);
}

ResolvedPath resolve(ResolvedPath resolved, std::string_view relative) {
  std::error_code error;
  std::string ahead(relative);
  while (!ahead.empty()) {
    std::string_view rest = ahead;
    const std::string name(take_until(rest, '/'));
    ahead = std::string(rest);
    if (name == "..") resolved.path = parent_of(resolved.path);
    if (name.empty() || name == "." || name == "..") continue;

    std::string next = child_of(resolved.path, name);
    const mode_t mode = resolved.error == 0 ? mode_of(next) : 0;
    if (mode == 0 && resolved.error == 0) resolved.error = errno;
    if (S_ISLNK(mode) && resolved.links.size() == max_links) resolved.error = ELOOP;
    if (resolved.error != 0 || !S_ISLNK(mode)) {
      resolved.path = std::move(next);
      resolved.mode = mode;
      continue;
    }
    const std::string target = std::filesystem::read_symlink(next, error);
    resolved.links.push_back({std::move(next), target});
    if (target.starts_with('/')) resolved.path = "/";
    ahead.insert(0, target + '/');
  }
  return resolved;
}

std::string parent_of(const std::string& path) { return path.substr(0, std::max<std::size_t>(path.rfind('/'), 1)); }

std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string child_of(const std::string& directory, const std::string& name) {
  return (directory == "/" ? directory : directory + '/') + name;
}

mode_t mode_of(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? status.st_mode : 0;
}

bool is_blank(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return false;
  if (!S_ISDIR(status.st_mode)) return S_ISREG(status.st_mode) && status.st_size == 0;
  return ::access(path.c_str(), R_OK | X_OK) == 0 &&
         std::ranges::all_of(names_in(path), [&](const std::string& name) { return is_blank(child_of(path, name)); });
}

std::vector<std::string> expand_glob(const std::string& pattern, bool matches_dots) {
  glob_t found{};
  ::glob(pattern.c_str(), GLOB_BRACE | (matches_dots ? GLOB_PERIOD : 0), nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  // `*` must not stand for `.` or `..`, though the pattern may spell them.
  const auto dots_in = [](const std::string& path) {
    return std::ranges::count_if(std::filesystem::path(path),
                                 [](const auto& name) { return name == "." || name == ".."; });
  };
  std::erase_if(paths, [&](const std::string& path) { return dots_in(path) > dots_in(pattern); });
  return paths;
}

}  // namespace penstock::sandbox
