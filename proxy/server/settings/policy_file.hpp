#pragma once

#include <string>
#include <string_view>

#include "policy/load/load.hpp"
#include "proxy/server/settings/file_watch.hpp"
#include "proxy/server/settings/last_good.hpp"

namespace penstock::server {

/// The file that a running proxy's policy came from, and those that it includes. For one thread.
class PolicyFile {
 public:
  static constexpr Duration check_interval = std::chrono::milliseconds(200);

  /// `run` reads no secret before its sandbox is made, and needs only those of its own tools.
  enum class TeamSecrets { checked, unread };

  PolicyFile(std::string path, const Clock& clock, TeamSecrets secrets = TeamSecrets::checked);

  /// Call it regularly. True if a file has changed since it was loaded, and its writer has finished.
  bool has_settled_change();
  /// Fails if the file is being written.
  Result<policy::Policy> load();
  /// At the start, when the file may be a pipe.
  Result<policy::Policy> load_first();
  /// Its included files become the ones to fall back on.
  void note_in_force(const policy::Policy& policy) { last_good_.note(policy); }
  /// Adds a typed rule to the file, and gives its path. For the built-in policy it makes the user's, with the preset of
  /// the agent that is running, if one is.
  Result<std::string> save_rule(std::string_view tool, const std::string& rule,
                                std::string_view agent_preset = {}) const;

 private:
  policy::IncludeReader include_reader();
  void watch_only_files_of(const policy::Policy& policy);

  std::string path_;
  TeamSecrets secrets_;
  FileWatch files_;
  LastGood last_good_;
};

}  // namespace penstock::server
