#include "policy/protocols/git/endpoint.hpp"

#include <algorithm>
#include <initializer_list>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/rules/paths/path_readings.hpp"
#include "policy/rules/paths/plain_spelling.hpp"

namespace penstock::policy {
namespace {

using Service = GitEndpoint::Service;
constexpr auto npos = std::string_view::npos;

struct Route {
  std::string_view method;
  std::string_view tail;  // `#` stands for a segment of letters, digits and hyphens.
  Service service;
};

// Where LFS objects go is the server's choice. These are Gitea's, Forgejo's and GitLab's.
constexpr Route routes[] = {
    {"GET", "/info/refs", Service::advertisement},
    {"POST", "/git-upload-pack", Service::fetch},
    {"POST", "/git-upload-archive", Service::fetch},
    {"POST", "/git-receive-pack", Service::push},
    {"POST", "/info/lfs/objects/batch", Service::lfs_batch},
    {"GET", "/info/lfs/objects/#", Service::lfs_read},
    {"GET", "/info/lfs/objects/#/#", Service::lfs_read},
    {"GET", "/gitlab-lfs/objects/#", Service::lfs_read},
    {"GET", "/info/lfs/locks", Service::lfs_read},
    {"POST", "/info/lfs/locks/verify", Service::lfs_read},
    {"PUT", "/info/lfs/objects/#", Service::lfs_upload},
    {"PUT", "/info/lfs/objects/#/#", Service::lfs_upload},
    {"PUT", "/gitlab-lfs/objects/#/#", Service::lfs_upload},
    {"POST", "/info/lfs/verify", Service::lfs_upload},
    {"POST", "/info/lfs/objects/verify", Service::lfs_upload},
    {"POST", "/info/lfs/objects/#/verify", Service::lfs_upload},
    {"POST", "/info/lfs/locks", Service::lfs_lock},
    {"POST", "/info/lfs/locks/#/unlock", Service::lfs_lock},
};

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != npos; });
}

std::string_view take_last_segment(std::string_view& path) {
  const std::size_t slash = path.rfind('/');
  const std::string_view segment = path.substr(slash + 1);
  path = path.substr(0, slash);
  return segment;
}

/// What comes before the tail; empty if the path does not end in it.
std::string_view before(std::string_view tail, std::string_view path) {
  while (!tail.empty() && !path.empty()) {
    const std::string_view wanted = take_last_segment(tail);
    const std::string_view segment = take_last_segment(path);
    if (wanted == "#" ? !is_made_of(segment, "-") : segment != wanted) return {};
  }
  return path;
}

GitEndpoint read_strictly(std::string_view method, std::string_view path) {
  for (const Route& route : routes) {
    if (route.method != method) continue;
    const std::string_view name = before(route.tail, path);
    std::string repository = name.empty() ? "" : canonical_repository(name.substr(1));
    if (!repository.empty()) return {route.service, std::move(repository)};
  }
  return {};
}

bool is_read(std::string_view method) { return method == "GET" || method == "HEAD" || method == "OPTIONS"; }

/// As the most forgiving of servers would see it, ending in a slash.
std::string read_loosely(std::string_view path) {
  std::string text(path);
  for (std::size_t size = npos; text.size() < size;) {
    size = text.size();
    text = percent_decode(plain_spelling_of(text).value_or(text));
  }
  return lower_case(text) + '/';
}

}  // namespace

std::string canonical_repository(std::string_view name) {
  std::string lower = lower_case(name);
  if (lower.ends_with(".git")) lower.resize(lower.size() - 4);
  const std::string path = '/' + lower + '/';
  // ASCII only: servers that ignore case do not agree on what that means for other letters.
  const bool is_plain = is_made_of(lower, "/._-~+@ ") && !has_any(path, {"//", "./", "/ ", " /", ".git/"});
  const bool hides_an_endpoint = has_any(path, {"receive-pack", "/info/lfs/", "/gitlab-lfs/", "/info/refs/"});
  // These routes of Gitea, GitHub, GitLab and Bitbucket can end in a file's name, and a file can be named as an
  // endpoint.
  const bool is_the_forges_own = has_any(path, {"/api/v1/", "/api/v3/", "/api/v4/", "/-/", "/rest/api/"});
  return is_plain && !hides_an_endpoint && !is_the_forges_own ? lower : "";
}

GitEndpoint git_endpoint_of(std::string_view method, std::string_view path,
                            std::span<const std::string_view> method_overrides, bool has_body) {
  if (!path.starts_with('/')) return {};
  const PathReadings readings(path);
  const bool only_reads = is_read(method) && !has_body && std::ranges::all_of(method_overrides, is_read);
  if (readings.habits() == 0 && method_overrides.empty() && only_reads == is_read(method)) {
    GitEndpoint endpoint = read_strictly(method == "HEAD" ? "GET" : method, readings.under(0));
    if (endpoint.service != Service::none) return endpoint;
  }

  if (is_too_tangled(readings)) return {only_reads ? Service::unclear_read : Service::unclear_write};

  // The dumb protocol writes a repository's files by WebDAV, which has no POST.
  const bool may_be_webdav = !only_reads && (method != "POST" || !method_overrides.empty());
  bool may_read = false;
  const bool may_write = any_reading(readings.habits(), [&](unsigned reading) {
    const std::string text = read_loosely(readings.under(reading));
    const bool may_be_a_push = has_any(text, {"receive-pack", "/info/lfs/", "/gitlab-lfs/", "/info/refs/"});
    may_read = may_read || may_be_a_push || has_any(text, {"/git-upload-"});
    return (may_be_a_push && !only_reads) ||
           (may_be_webdav && has_any(text, {".git/", "/objects/", "/refs/", "/packed-refs/", "/head/"}));
  });
  if (may_write) return {Service::unclear_write};
  return {may_read ? Service::unclear_read : Service::none};
}

}  // namespace penstock::policy
