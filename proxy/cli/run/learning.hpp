#pragma once

#include <span>
#include <string>

#include "policy/base/error.hpp"
#include "policy/rules/tool.hpp"

namespace penstock::cli {

/// Lets through what no rule names, except the agents' telemetry.
void open_for_learning(policy::Tool& tool);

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
  /// Once the log is complete. The log may hold other runs too, so only the records of this grant count.
  Status finish(const std::string& grant, std::span<const policy::Tool> tools);

 private:
  std::string path_;
  std::string log_path_;
  bool is_blank_ = false;
};

}  // namespace penstock::cli
