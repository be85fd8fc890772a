#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "proxy/sandbox/files/paths.hpp"

namespace penstock::sandbox {

/// What the command finds at a path and beneath it.
enum class Access {
  writable,       // The user's files, or a lent socket or device.
  read_only,      // The user's files.
  sealed,         // Read-only through an overlay, which no socket crosses and no rename from outside can uncover.
  copy_on_write,  // An overlay whose writes land in the run's layer.
  temporary,      // An empty directory in memory.
  hidden,
  edited,    // A file with other content. In an overlay, the command can change its copy.
  replaced,  // A file with other content, which no copy from an earlier run may stand in for.
  link,      // A symbolic link that must exist even where its directory is hidden.
  diverted,  // A file that the command sees as a symbolic link to somewhere else.
};

/// Who asked for a place. Of two for one path, the higher wins, and the later if they are equal.
enum class Rank {
  incidental,  // Out of sight only because nothing has asked for it, as the home's documents are.
  built_in,
  user,    // A flag, or the policy's `files`.
  secret,  // One of the policy's own secrets. Nothing beneath it can be revealed.
};

struct Place {
  Access access;
  Rank rank = Rank::built_in;
  std::string text;  // A file's content, a link's target, or the outside path to show if that is another.

  /// Whether the command works on the user's own directory entries here, and so sees changes from outside at once.
  bool is_live() const { return access == Access::writable || access == Access::read_only; }
  bool is_overlay() const { return access == Access::sealed || access == Access::copy_on_write; }
  bool shows_real_files() const { return is_live() || is_overlay(); }
};

/// The files as the command sees them: a table of places, in which the longest path that fits decides. Every path is
/// absolute and leads through no link. It is only a plan, which `Mounter` carries out.
class View {
 public:
  using Places = std::map<std::string, Place, std::less<>>;
  using Entry = Places::value_type;

  explicit View(Access root) : places_{{"/", {root}}} {}

  /// Does nothing if the path has a place of a higher rank.
  void set(const std::string& path, Place place);
  /// Also hides the last link on the way, which a real file could replace. A device, such as /dev/null, stays.
  void hide(const ResolvedPath& resolved, Rank rank);
  /// Gives the path this place, with the links that lead to it. Does nothing to a path that is hidden on purpose.
  void reveal(const ResolvedPath& resolved, Place place);
  /// Makes the path read-only if it exists and is writable, and keeps the links that lead to it in place.
  void freeze(const ResolvedPath& resolved);
  /// Shows `content` in place of those of `paths` that are visible files, and returns these.
  std::set<std::string> replace(const std::vector<std::string>& paths, const std::string& content);
  /// The last step: removes needless places and what lies beneath a secret, and seals the read-only directories that
  /// hold hidden paths.
  void finish();

  /// The place that decides for the path, which may be its own.
  const Entry& deciding(std::string_view path) const;
  /// The same for its directory.
  const Entry& enclosing(std::string_view path) const { return deciding(path.substr(0, path.rfind('/'))); }
  bool is_writable(const std::string& path) const { return deciding(path).second.access == Access::writable; }
  bool is_visible(const std::string& path) const;
  /// The first link on the way that a command could have made, in this run or an earlier one. Null if there is none.
  const ResolvedPath::Link* untrusted_link(const ResolvedPath& resolved) const;

  const Places& places() const { return places_; }
  Places& places() { return places_; }
  /// The paths of the places strictly beneath a directory, parents first.
  std::vector<std::string> beneath(const std::string& directory) const;

  /// Links that lead to protected paths. Replacing one would let another file take such a path.
  std::set<std::string> pinned_links;
  /// Settings that are absent at the start, and become read-only once someone has written them.
  std::set<std::string> awaited;
  /// Files that are removed as soon as they appear.
  std::set<std::string> forbidden;
  /// Directories whose non-dot entries are hidden, those that are made during the run too.
  std::set<std::string> homes;

 private:
  Places places_;
};

}  // namespace penstock::sandbox
