#include "policy/load/program_files.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include <fmt/format.h>
#include <glob.h>
#include <unistd.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"

namespace penstock::policy {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view multi_call_programs[] = {"rustup",     "mise", "volta-shim", "proto-shim",
                                                    "aqua-proxy", "snap", "busybox",    "coreutils"};

/// Where a manager keeps its versions, from the directory of its shims.
constexpr std::pair<std::string_view, std::string_view> installations[] = {
    {"/shims", "../versions/*/bin"},    // pyenv, nodenv, rbenv and goenv
    {"/shims", "../installs/*/*/bin"},  // asdf and mise
    {"/.volta/bin", "../tools/image/*/*/bin"},
    {"/.cargo/bin", "../../.rustup/toolchains/*/bin"},
    {"/bin", "../../../node/v*/bin"}};  // nvm, which puts one version on the PATH

void add_file(const std::string& path, std::vector<ProgramFile>& files) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || ::access(path.c_str(), X_OK) != 0) return;
  const fs::path real = real_path(path);
  // rustup may install itself as hard links.
  const bool is_many = std::ranges::count(multi_call_programs, real.filename().native()) != 0 ||
                       fs::equivalent(real, real.parent_path() / "rustup", ignored);
  files.push_back({real, is_many ? fs::path(path).filename() : ""});
}

void add_installed(const std::string& shims, const std::string& name, std::vector<ProgramFile>& files) {
  for (const auto& [ending, versions] : installations) {
    if (!shims.ends_with(ending)) continue;
    glob_t found{};
    ::glob(fmt::format("{}/{}/{}", shims, versions, name).c_str(), 0, nullptr, &found);
    for (std::size_t index = 0; index < found.gl_pathc; ++index) add_file(found.gl_pathv[index], files);
    ::globfree(&found);
  }
}

}  // namespace

std::vector<ProgramFile> files_of_program(const std::string& program, const Machine& machine) {
  std::vector<ProgramFile> files;
  if (program.starts_with('/')) {
    add_file(program, files);
    return files;
  }
  const std::string search_path = machine.variable("PATH");
  for (std::string_view rest = search_path; !rest.empty();) {
    std::string directory(take_until(rest, ':'));
    if (!directory.starts_with('/')) continue;
    directory.erase(directory.find_last_not_of('/') + 1).insert(0, machine.root);
    const std::size_t before = files.size();
    add_file(fmt::format("{}/{}", directory, program), files);
    if (files.size() > before) add_installed(directory, program, files);
  }
  return files;
}

std::vector<Warning> find_idle_programs(const Policy& policy, const Machine& machine) {
  std::vector<Warning> warnings;
  std::map<std::pair<std::string, std::string>, const Tool*> owners;
  for (const Tool& tool : policy.tools) {
    for (const Match& match : tool.matches) {
      for (const std::string& program : match.programs) {
        const auto warn = [&](const std::string& why) {
          warnings.push_back({match.location, fmt::format("the program '{}' {}, so it will not run as tool '{}'",
                                                          printable(program), why, tool.name)});
        };
        const std::vector<ProgramFile> files = files_of_program(program, machine);
        if (files.empty()) warn(program.starts_with('/') ? "is not found" : "is not found on the PATH");
        for (const auto& [path, called] : files) {
          const Tool* owner = owners.try_emplace({path, called}, &tool).first->second;
          if (owner != &tool) warn(fmt::format("is {}, which tool '{}' lists first", printable(path), owner->name));
        }
      }
    }
  }
  return warnings;
}

}  // namespace penstock::policy
