#pragma once

#include <set>
#include <string>
#include <string_view>

// From the paths that were asked for to a few globs. Each function's result matches at least what it was given.
namespace penstock::reports {

using Globs = std::set<std::string>;

/// A printable glob for a recorded path, with wildcards only for what was masked, cut, or cannot be written.
std::string exact_glob(std::string_view path);

/// The same, and ids, hashes and versions become `*` too.
std::string general_glob(std::string_view path);

/// Where many names stand in one place, they become `*`. If that leaves too many to read, their ends become `**`.
Globs grouped(const Globs& globs);

}  // namespace penstock::reports
