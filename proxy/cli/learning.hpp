#pragma once

#include <string>

#include "policy/types/clock.hpp"
#include "policy/types/error.hpp"

namespace penstock::cli {

/// The file of `run --learn`. It is made before the command starts, so that the sandbox can be kept from choosing what
/// it holds, and is removed again unless it is written.
class Learning {
 public:
  explicit Learning(std::string path) : path_(std::move(path)) {}
  Learning(const Learning&) = delete;
  ~Learning();

  const std::string& path() const { return path_; }

  /// Fails if the file exists, or if the log is one that cannot be read back.
  Status start(const std::string& log_path);
  /// Once the log is complete.
  Status finish();

 private:
  std::string path_;
  std::string log_path_;
  WallTime started_;
  bool is_blank_ = false;
};

}  // namespace penstock::cli
