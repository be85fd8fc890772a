#pragma once

#include <string>

#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::sandbox {

/// The directory that keeps a command's writes to the home from one run to the next. Each project and tool has its own.
/// An overlay cannot share one, so a second run at the same time gets a second layer, which is kept too.
class Layer {
 public:
  /// It is this run's until it is destroyed.
  static Result<Layer> acquire(const std::string& state, const std::string& project, const std::string& tool);
  static std::string directory_in(const std::string& state) { return state + "/layers"; }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  Descriptor lock_;
};

}  // namespace penstock::sandbox
