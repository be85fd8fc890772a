#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "policy/base/error.hpp"

namespace penstock::policy {

class PathReadings;

/// A path with `*` within a segment and `**` for any number of segments, or `re:` and an RE2 for the whole path.
/// Immutable, cheap to copy and safe on any thread.
class PathPattern {
 public:
  /// Refuses what could never match a request, such as a query or a dot segment.
  static Result<PathPattern> parse(std::string_view text);

  /// As written.
  const std::string& text() const;

  /// What an allow rule needs: a match under every reading.
  bool surely_matches(const PathReadings& path) const;
  /// What a deny rule needs: a match under any reading, in any letter case.
  bool possibly_matches(const PathReadings& path) const;
  /// Matches every path that `other` does. False where that is not plain to see.
  bool covers(const PathPattern& other) const;
  /// False only if no path can match both, however each is read.
  bool may_overlap(const PathPattern& other) const;

 private:
  struct Compiled;
  explicit PathPattern(std::shared_ptr<const Compiled> compiled) : compiled_(std::move(compiled)) {}

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace penstock::policy
