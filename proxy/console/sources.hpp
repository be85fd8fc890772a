#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proxy/admin/run_sockets.hpp"
#include "proxy/console/source.hpp"

namespace penstock::console {

using SourcePtr = std::shared_ptr<Source>;

/// All that one console watches.
class Sources {
 public:
  Status add_file(const std::string& path);
  void add_serve(const policy::Admin& api) { fixed_.push_back(std::make_shared<Source>(api)); }
  /// Follows the user's live runs and the last few that ended, until it is cancelled.
  net::Task<> find_runs();

  /// Runs come first, newest first.
  std::vector<SourcePtr> all() const;

 private:
  void update_runs(const std::string& state);

  std::optional<server::RunSockets> sockets_;
  std::vector<SourcePtr> runs_;
  std::vector<SourcePtr> fixed_;
};

}  // namespace penstock::console
