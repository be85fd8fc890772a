#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

namespace penstock::sandbox {

/// Where a path leads, and by which symbolic links.
struct ResolvedPath {
  struct Link {
    std::string path;
    std::string target;  // As the link spells it.
  };

  std::string path;  // Absolute, and through no link. It is whole even if its last names do not exist.
  std::vector<Link> links;
  int error = 0;  // The errno of the first name that could not be followed.
  mode_t mode = 0;
};

/// A relative path starts at the working directory.
ResolvedPath resolve(const std::string& path);
/// Goes on from a directory that is resolved already.
ResolvedPath resolve(ResolvedPath resolved, std::string_view relative);

/// "/a" for "/a/b", and "/" for "/a".
std::string parent_of(const std::string& path);
std::string name_of(const std::string& path);
std::string child_of(const std::string& directory, const std::string& name);

/// The type and permission bits, without following a last link. 0 if there is no such file.
mode_t mode_of(const std::string& path);

/// Whether it is an empty file, or a directory of nothing but those. Agents' own sandboxes leave such as mount points.
bool is_blank(const std::string& path);

/// The paths that a pattern with `*`, `?`, `[]` and `{}` matches. As in a shell, a wildcard matches a leading dot only
/// if asked to.
std::vector<std::string> expand_glob(const std::string& pattern, bool matches_dots = false);

}  // namespace penstock::sandbox
