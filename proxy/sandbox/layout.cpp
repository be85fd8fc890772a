#include "proxy/sandbox/layout.hpp"

#include <cerrno>
#include <filesystem>

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/types/file.hpp"
#include "policy/types/text.hpp"

namespace penstock::sandbox {
namespace {

namespace fs = std::filesystem;

constexpr int max_links = 40;
constexpr int max_socket_depth = 3;  // /run/user/1000/podman/podman.sock
constexpr std::size_t max_socket_table = std::size_t{64} << 20;

// An owner can give itself any permission.
bool user_may_change(const std::string& path) {
  struct stat status{};
  return ::access(path.c_str(), W_OK) == 0 ||
         (errno != EROFS && ::stat(path.c_str(), &status) == 0 && status.st_uid == ::geteuid());
}

std::set<std::string> bound_sockets() {
  std::set<std::string> paths;
  const auto table = read_file("/proc/net/unix", max_socket_table);
  for (std::string_view rest = table ? std::string_view(*table) : ""; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    if (const auto start = line.find(" /"); start != std::string_view::npos) paths.emplace(line.substr(start + 1));
  }
  return paths;
}

// These include sockets of other network namespaces, such as an engine's that was mounted into a container.
void find_sockets(const fs::path& directory, int depth, std::set<std::string>& paths) {
  std::error_code error, ignored;
  for (fs::directory_iterator entry(directory, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->is_symlink(ignored)) continue;
    if (entry->is_socket(ignored)) paths.insert(entry->path());
    // Disks and remote file systems are mounted at these.
    const bool is_slow = entry->path() == "/run/media" || entry->path().filename() == "gvfs";
    if (depth > 0 && !is_slow && entry->is_directory(ignored)) find_sockets(entry->path(), depth - 1, paths);
  }
}

}  // namespace

Layout::Walk Layout::pin(const std::string& path) {
  std::error_code error;
  std::string ahead = fs::absolute(path, error);
  fs::path reached = "/";
  for (int links = 0; !error && !ahead.empty();) {
    std::string_view rest = ahead;
    const std::string name(take_until(rest, '/'));
    ahead = std::string(rest);
    if (name == "..") reached = reached.parent_path();
    if (name.empty() || name == "." || name == "..") continue;

    const fs::path next = reached / name;
    const bool is_link = fs::is_symlink(fs::symlink_status(next, error));
    if (error) break;
    // The sandbox has a /proc of its own.
    if (reached != "/proc" && !reached.native().starts_with("/proc/") && user_may_change(reached)) pinned.insert(next);
    if (!is_link) {
      reached = next;
      continue;
    }
    if (++links > max_links) return {reached, ELOOP};
    const fs::path target = fs::read_symlink(next, error);
    if (target.is_absolute()) reached = "/";
    ahead.insert(0, target.native() + '/');
  }
  return {reached, error.value()};
}

Status Layout::pin_into(std::set<std::string>& paths, const std::string& path) {
  const Walk walk = pin(path);
  errno = walk.error;
  if (walk.error != 0) return file_error("find", path);
  paths.insert(walk.reached);
  return {};
}

Status Layout::hide(const std::string& path) { return pin_into(hidden, path); }

Status Layout::make_read_only(const std::string& path) { return pin_into(read_only, path); }

Status Layout::make_writable(const std::string& path) {
  std::error_code ignored;
  return pin_into(fs::is_socket(path, ignored) ? lent_sockets : writable, path);
}

Status Layout::freeze(const std::string& path) {
  const Walk walk = pin(path);
  const bool is_frozen = read_only.contains(walk.reached);
  if (walk.reached.starts_with("/proc/") || is_frozen) return {};  // A pipe, or in a directory that is read-only.
  if (walk.error == 0 || walk.error == ENOTDIR) {
    read_only.insert(walk.reached);
  } else if (user_may_change(walk.reached)) {
    return Error{Reason::bad_configuration,
                 fmt::format("the command could create {}, which a later run would trust ({}); create it yourself, or "
                             "remove the link or variable that leads there",
                             path, describe_errno(walk.error))};
  }
  return {};
}

Status Layout::reserve(const std::string& path) {
  placeholders_.emplace_front(path);
  // An owner who has no write permission, as in a Nix store, could give itself that.
  const Walk walk = pin(path);
  const bool is_closed = walk.error != 0 && ::access(walk.reached.c_str(), W_OK) != 0 && user_may_change(walk.reached);
  return freeze(is_closed ? walk.reached : path);
}

std::set<std::string> Layout::replace(const std::vector<std::string>& paths, std::string content) {
  std::set<std::string> files;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (fs::is_regular_file(path, ignored)) files.insert(fs::canonical(path, ignored));
  }
  replacements.push_back({std::move(content), files});
  return files;
}

void Layout::hide_host_sockets() {
  std::set<std::string> paths = bound_sockets();
  find_sockets("/run", max_socket_depth, paths);
  for (const std::string& path : paths) {
    std::error_code ignored;
    const fs::path real = fs::canonical(path, ignored);
    if (fs::is_socket(real, ignored) && !lent_sockets.contains(real)) hidden.insert(real);
  }
}

}  // namespace penstock::sandbox
