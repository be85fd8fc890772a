#include "proxy/cli/doctor/trial_directory.hpp"

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "proxy/os/file.hpp"
#include "proxy/sandbox/runs/locked_directory.hpp"

namespace penstock::cli {
namespace {

Result<std::string> make_near(const std::string& path) {
  std::error_code ignored;
  std::filesystem::path parent = path;
  while (parent.has_relative_path() && !std::filesystem::exists(parent, ignored)) parent = parent.parent_path();
  std::string name = parent / ".penstock-doctor-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) return file_error("write in", parent.string());
  return real_path(name);
}

}  // namespace

TrialDirectory::TrialDirectory(const Result<std::string>& path) : path_(path ? make_near(*path) : path) {}

TrialDirectory::~TrialDirectory() {
  if (path_) static_cast<void>(sandbox::remove_tree(*path_));
}

}  // namespace penstock::cli
