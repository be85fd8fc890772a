#pragma once

#include <string>

#include "policy/base/error.hpp"

namespace penstock::cli {

/// An empty directory in `path`, or in the nearest directory above it that exists. It is removed again.
class TrialDirectory {
 public:
  explicit TrialDirectory(const Result<std::string>& path);
  TrialDirectory(const TrialDirectory&) = delete;
  ~TrialDirectory();

  const Result<std::string>& path() const { return path_; }

 private:
  Result<std::string> path_;
};

}  // namespace penstock::cli
