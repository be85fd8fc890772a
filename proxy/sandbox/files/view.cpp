#include "proxy/sandbox/files/view.hpp"

#include <algorithm>

#include <sys/stat.h>

#include "proxy/os/file.hpp"

namespace penstock::sandbox {

void View::set(const std::string& path, Place place) {
  const auto [entry, is_new] = places_.try_emplace(path, place);
  if (!is_new && entry->second.rank <= place.rank) entry->second = std::move(place);
}

void View::hide(const ResolvedPath& resolved, Rank rank) {
  // The sandbox has a /proc of its own, and a pipe that is named there has no other path.
  if (S_ISCHR(resolved.mode) || is_within(resolved.path, "/proc")) return;
  set(resolved.path, {Access::hidden, rank});
  for (const ResolvedPath::Link& link : resolved.links) {
    if (is_within(link.path, "/proc") || is_within(link.path, "/dev")) continue;
    pinned_links.insert(link.path);
    if (resolve(link.path).path == resolved.path) set(link.path, {Access::hidden, rank});
  }
}

void View::reveal(const ResolvedPath& resolved, Place place) {
  const auto may_show = [&](const std::string& path) {
    const Place& now = deciding(path).second;
    return place.rank == Rank::user || now.shows_real_files() || now.rank == Rank::incidental;
  };
  if (!may_show(resolved.path)) return;
  for (const ResolvedPath::Link& link : resolved.links) {
    const bool is_needed = !is_visible(link.path) && !is_within(link.path, "/proc");
    if (is_needed && may_show(link.path)) set(link.path, {Access::link, place.rank, link.target});
  }
  if (place.rank == Rank::user || !is_visible(resolved.path)) set(resolved.path, std::move(place));
}

void View::freeze(const ResolvedPath& resolved) {
  if (is_within(resolved.path, "/proc")) return;
  for (const ResolvedPath::Link& link : resolved.links) pinned_links.insert(link.path);
  if (resolved.error == 0 && is_writable(resolved.path)) places_.try_emplace(resolved.path, Place{Access::read_only});
}

std::set<std::string> View::replace(const std::vector<std::string>& paths, const std::string& content) {
  std::set<std::string> files;
  for (const std::string& path : paths) {
    const std::string real = real_path(path);
    if (!S_ISREG(mode_of(real)) || !is_visible(real)) continue;
    places_.insert_or_assign(real, Place{Access::replaced, Rank::built_in, content});
    files.insert(real);
  }
  return files;
}

void View::finish() {
  for (auto entry = std::next(places_.begin()); entry != places_.end();) {
    const auto& [path, place] = *entry;
    const auto& [outer, around] = enclosing(path);
    const bool is_real_and_writable = place.access == Access::writable && place.text.empty();
    // Work that is put beside the project, in ~/code, would be lost in the layer. A cover makes it fail instead.
    const bool is_way = is_real_and_writable && around.access == Access::hidden && around.rank == Rank::incidental;
    if (is_way && std::ranges::none_of(beneath(outer),
                                       [&](const auto& inner) { return places_.at(inner).access == Access::edited; })) {
      places_.at(outer).rank = Rank::user;
    }
    // A mount of its own would only keep the path from being renamed.
    const bool is_needless = is_real_and_writable && around.access == Access::writable && !S_ISSOCK(mode_of(path));
    entry = is_needless ? places_.erase(entry) : std::next(entry);
  }

  std::vector<std::string> hidden;
  for (const auto& [path, place] : places_) {
    if (place.access == Access::hidden || place.access == Access::edited) hidden.push_back(path);
  }
  for (const std::string& path : hidden) {
    const auto entry = places_.find(path);
    if (entry == places_.end()) continue;
    if (entry->second.rank == Rank::secret) {
      for (const std::string& inner : beneath(path)) places_.erase(inner);
    }
    std::string directory = parent_of(path);
    if (deciding(directory).second.access != Access::read_only) continue;
    while (!S_ISDIR(mode_of(directory))) directory = parent_of(directory);
    // In a project, the user's own edits must show at once.
    const std::string& outer = deciding(directory).first;
    if (directory != "/" && !is_writable(parent_of(outer))) places_[directory].access = Access::sealed;
  }
}

const View::Entry& View::deciding(std::string_view path) const {
  for (; path.starts_with('/'); path = path.substr(0, path.rfind('/'))) {
    if (const auto entry = places_.find(path); entry != places_.end()) return *entry;
  }
  return *places_.begin();
}

bool View::is_visible(const std::string& path) const {
  const Access access = deciding(path).second.access;
  return access != Access::hidden && access != Access::temporary;
}

const ResolvedPath::Link* View::untrusted_link(const ResolvedPath& resolved) const {
  const auto found = std::ranges::find_if(resolved.links, [&](const ResolvedPath::Link& link) {
    // With --all-files every link is writable, and none leads anywhere that the command could not go.
    return is_writable(link.path) && deciding(link.path).first != "/";
  });
  return found == resolved.links.end() ? nullptr : &*found;
}

std::vector<std::string> View::beneath(const std::string& directory) const {
  std::vector<std::string> paths;
  const std::string prefix = child_of(directory, "");
  for (auto entry = places_.upper_bound(prefix); entry != places_.end() && entry->first.starts_with(prefix); ++entry) {
    paths.push_back(entry->first);
  }
  return paths;
}

}  // namespace penstock::sandbox
