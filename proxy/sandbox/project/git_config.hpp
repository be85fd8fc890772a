#pragma once

#include <string>
#include <vector>

#include "proxy/os/process.hpp"
#include "proxy/sandbox/files/view.hpp"

namespace penstock::sandbox {

struct GitSetting {
  std::string file;
  std::string key;
  std::string value;
};

/// Asks `git` for every setting that applies in a repository, the user's and the system's too.
Result<Process> start_listing_git_settings(const std::string& git, const std::string& git_directory);
Result<std::vector<GitSetting>> finish_listing_git_settings(Process& git);

/// The copy of a repository's config that the command works on. The real file names programs that git runs, so the
/// command may not change it, yet `push -u` and `switch -c` must be able to record a branch's upstream.
///
/// git writes through a symbolic link, so the command sees the config as a link to this copy.
class GitConfigDraft {
 public:
  /// Keeps the copy in `directory`, which is new.
  static Result<GitConfigDraft> add_to(View& view, const std::string& config, const std::string& directory);

  /// Once the command has ended, copies its changes to branches' upstreams into the real file. Returns the keys of its
  /// other changes, which are dropped.
  Result<std::vector<std::string>> write_back(const std::string& git) const;
  const std::string& config() const { return config_; }

 private:
  std::string config_;
  std::string directory_;
  std::string first_text_;
};

}  // namespace penstock::sandbox
