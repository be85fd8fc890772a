#include "proxy/sandbox/files/file_rules.hpp"

#include <cerrno>

#include <fmt/format.h>
#include <sys/stat.h>

#include "proxy/os/file.hpp"

namespace penstock::sandbox {
namespace {

struct Change {
  Access access;
  ResolvedPath resolved;
};

auto lists_of(const policy::FileRules& rules) {
  return std::array{std::pair(Access::read_only, &rules.read_only), std::pair(Access::writable, &rules.writable),
                    std::pair(Access::hidden, &rules.hide)};
}

std::string escape_glob(std::string_view path) {
  std::string escaped;
  for (const char letter : path) {
    if (std::string_view("*?[]{}\\").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

void add_from_policy(const policy::FileRules& rules, const std::string& base, std::vector<Change>& changes) {
  for (const auto& [access, patterns] : lists_of(rules)) {
    for (const std::string& pattern : *patterns) {
      const bool is_absolute = pattern.starts_with('/');
      std::vector<std::string> paths =
          expand_glob(is_absolute ? pattern : child_of(escape_glob(base), pattern), access == Access::hidden);
      // A name such as [id].key means itself too, and a path to hide may be made later.
      const std::string literal = is_absolute ? pattern : child_of(base, pattern);
      if (mode_of(literal) != 0 || pattern.find_first_of("*?[{") == std::string::npos) paths.push_back(literal);
      for (const std::string& path : paths) {
        ResolvedPath resolved = resolve(path);
        if (resolved.error == 0 || access == Access::hidden) changes.push_back({access, std::move(resolved)});
      }
    }
  }
}

Status add_from_flags(const policy::FileRules& flags, std::vector<Change>& changes) {
  for (const auto& [access, paths] : lists_of(flags)) {
    for (const std::string& path : *paths) {
      if (path.empty()) return Error{Reason::bad_configuration, "a path to hide or protect is empty"};
      changes.push_back({access, resolve(path)});
      errno = changes.back().resolved.error;
      if (errno != 0) return file_error("find", path);
    }
  }
  return {};
}

void apply(View& view, const Change& change) {
  const std::string& path = change.resolved.path;
  // Only `writable` lends a socket.
  if (change.access == Access::read_only && S_ISSOCK(change.resolved.mode)) return;
  for (const std::string& inner : view.beneath(path)) {
    Place& place = view.places().at(inner);
    if (place.rank >= Rank::user || place.access == Access::hidden) continue;
    // The project is writable only for want of other orders.
    if (change.access == Access::read_only && place.access == Access::writable) place.access = Access::read_only;
    // What was revealed for a tool's sake is hidden with the rest.
    if (change.access == Access::hidden && place.access != Access::writable) view.places().erase(inner);
  }
  if (change.access == Access::hidden) return view.hide(change.resolved, Rank::user);
  for (const ResolvedPath::Link& link : change.resolved.links) view.pinned_links.insert(link.path);
  view.reveal(change.resolved, {change.access, Rank::user});
}

}  // namespace

Status apply_file_rules(View& view, const policy::FileRules& of_tool, const std::string& base,
                        const policy::FileRules& flags) {
  std::vector<Change> changes;
  add_from_policy(of_tool, base, changes);
  if (Status added = add_from_flags(flags, changes); !added) return added;
  for (const Change& change : changes) {
    if (change.access == Access::hidden && change.resolved.path == "/") {
      return Error{Reason::bad_configuration, "cannot hide /; name the paths beneath it"};
    }
    apply(view, change);
  }

  // An earlier command could have linked `build` to ~/.ssh, for `--writable build` to reveal.
  for (const auto& [access, resolved] : changes) {
    const ResolvedPath::Link* link = access == Access::hidden ? nullptr : view.untrusted_link(resolved);
    if (link == nullptr) continue;
    const bool stays_inside = is_within(resolved.path, view.deciding(link->path).first);
    if (stays_inside && access == Access::read_only && view.is_writable(parent_of(resolved.path))) continue;
    return Error{
        Reason::bad_configuration,
        fmt::format("{} is a link that a sandbox could have made; to show the command {}, name that path itself",
                    link->path, resolved.path)};
  }
  return {};
}

}  // namespace penstock::sandbox
