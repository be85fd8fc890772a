#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::cli {

struct AuditOptions {
  std::vector<std::string> files;

  std::vector<std::string> tools;
  std::vector<std::string> hosts;
  std::vector<std::string> decisions;
  std::vector<std::string> grants;
  std::vector<std::string> labels;  // NAME=VALUE
  std::string since;
  std::string until;

  std::string id;
  bool follow = false;
  bool har = false;
  std::string_view version;  // Of penstock, which an HTTP Archive names.

  std::size_t top = 20;
  std::optional<std::string> by;

  std::string key_file;
  std::string key_env;
  bool no_key = false;
  std::string anchor;
  bool partial = false;

  bool refused = false;
};

}  // namespace penstock::cli
