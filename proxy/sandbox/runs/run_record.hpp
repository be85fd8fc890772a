#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::sandbox {

/// What `penstock runs` says about one run.
struct RunInfo {
  std::string id;
  std::string started;  // RFC 3339.
  std::int64_t pid = 0;
  std::string tool;
  std::string directory;
  std::string program;  // Without its arguments, which may hold secrets.
  std::string log;
  bool is_live = false;
  std::optional<std::int64_t> exit_code;  // Unset while it is live, or if penstock was killed.
  std::string policy;                     // Empty for the built-in one.
  std::string grant;                      // Empty until its proxy has started.

  /// Otherwise other runs may write to it too.
  bool has_own_log() const { return log.ends_with(id + ".jsonl"); }
};

/// A run's own directory in the state directory. It is named like the run's default log, without ".jsonl".
class RunRecord {
 public:
  static Result<RunRecord> create(const std::string& state, WallTime now);
  static std::string directory_in(const std::string& state) { return state + "/runs"; }

  std::string id() const { return path_.substr(path_.rfind('-') + 1); }
  const std::string& default_log() const { return default_log_; }
  /// For files that the run needs only while it lasts. It does not exist yet.
  std::string scratch() const { return path_ + "/scratch"; }

  /// Fills in the id, the start and the pid.
  Status describe(const RunInfo& info) const;
  /// By which its records are found in a log that it shares.
  void note_grant(const std::string& grant) const;
  void finish(int exit_code) const;

 private:
  std::string path_;
  std::string default_log_;
  WallTime started_;
  Descriptor lock_;
};

/// Newest first.
std::vector<RunInfo> list_runs(const std::string& state);

}  // namespace penstock::sandbox
