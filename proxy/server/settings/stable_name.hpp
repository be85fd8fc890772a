#pragma once

#include <filesystem>
#include <string>
#include <system_error>

#include "policy/load/load.hpp"

namespace penstock::server {

/// What a policy's file, or an included one, is known by in the state directory. Links are not followed, since
/// Kubernetes points one at a new place with each change.
inline std::string stable_name_of(const std::string& file) {
  std::error_code ignored;
  return file == policy::built_in_file ? file : std::filesystem::absolute(file, ignored).lexically_normal().string();
}

}  // namespace penstock::server
