#pragma once

#include <string>
#include <vector>

#include "proxy/os/descriptor.hpp"

namespace penstock::sandbox {

/// Only what exists can be made read-only, so this keeps a file with one comment at an absolute path that has none.
/// Runs share the file, and the last to end removes it, unless someone has changed it. It must outlive the sandbox.
class Placeholder {
 public:
  /// Does nothing where the user cannot write.
  explicit Placeholder(std::string path);
  Placeholder(const Placeholder&) = delete;
  ~Placeholder();

 private:
  void create();
  bool is_still_there() const;

  std::string path_;
  Descriptor file_;                       // Locked, shared.
  std::vector<std::string> directories_;  // Made for it, the outermost first.
};

}  // namespace penstock::sandbox
