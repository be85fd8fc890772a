#pragma once

#include <memory>
#include <string>
#include <vector>

#include "proxy/admin/admin.hpp"

namespace penstock::server {

/// The directory in which each `run` keeps a socket for its admin API. It lies in the state directory, which no
/// run's command can see. The paths that it gives are short enough for a socket, and work while it exists.
class RunSockets {
 public:
  enum class IfMissing { create, find_none };
  static Result<RunSockets> open(IfMissing if_missing);

  /// Serves the routes on a new socket. Destroy the result first.
  Result<std::unique_ptr<Admin>> add(std::string_view run, std::vector<Route> routes,
                                     redaction::KnownSecrets& secrets) const;
  policy::Admin api_of(std::string_view run) const;
  /// Those that a run listens on. It removes the others, which runs that were killed have left.
  std::vector<std::string> live() const;

 private:
  explicit RunSockets(Descriptor directory) : directory_(std::move(directory)) {}

  std::string path() const { return "/proc/self/fd/" + std::to_string(directory_.get()); }

  Descriptor directory_;
};

}  // namespace penstock::server
