#pragma once

#include <array>
#include <optional>
#include <string>

#include "policy/rules/policy.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::server {

/// The file that a running proxy's policy came from. For one thread.
///
/// Changes are found by comparing what stat says, which follows links and works on any file system. inotify only adds
/// whether a writer has yet to close the file.
class PolicyFile {
 public:
  /// Not every change is followed by a close, so one that is this old counts as finished.
  static constexpr Duration longest_write = std::chrono::minutes(1);
  static constexpr Duration check_interval = std::chrono::milliseconds(200);

  PolicyFile(std::string path, const Clock& clock);

  /// Call it regularly. True if the file is not what was last loaded, is as it was at the last call, and has no writer.
  bool has_settled_change();
  /// Fails if the file is being written.
  Result<policy::Policy> load();
  /// Adds a typed rule to the file, and gives its path. For the built-in policy it makes the user's, with the preset of
  /// the agent that is running, if one is.
  Result<std::string> save_rule(std::string_view tool, const std::string& rule,
                                std::string_view agent_preset = {}) const;

 private:
  using Version = std::array<std::int64_t, 5>;

  /// Unset unless it is a regular file.
  std::optional<Version> version() const;
  bool has_writer();
  void watch(int& slot, const std::string& path);

  std::string path_;
  const Clock& clock_;
  std::optional<Version> loaded_;
  std::optional<Version> seen_;
  Descriptor events_;
  int file_watch_ = -1;
  int directory_watch_ = -1;
  std::string name_;  // Within that directory.
  std::optional<Instant> written_at_;
};

}  // namespace penstock::server
