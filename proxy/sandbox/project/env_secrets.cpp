#include "proxy/sandbox/project/env_secrets.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include <fcntl.h>
#include <re2/re2.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"
#include "proxy/os/process.hpp"

namespace penstock::sandbox {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_file_size = std::size_t{1} << 20U;
constexpr std::size_t max_files = 256;
constexpr std::size_t max_entries = 4096;
constexpr std::size_t max_values = 1024;
constexpr std::size_t max_value_size = 4096;

/// Relative to the project, the nearest first. Links are not followed, since an earlier command may have made them.
std::vector<std::string> find_env_files(const std::string& project) {
  std::vector<std::string> files, directories{""};
  std::size_t entries = 0;
  for (int depth = 0; depth <= 2; ++depth) {
    for (const std::string& directory : std::exchange(directories, {})) {
      std::error_code error;
      for (fs::directory_iterator each(fs::path(project) / directory, error), end; each != end; each.increment(error)) {
        if (files.size() == max_files || (depth > 0 && ++entries > max_entries)) return files;
        const std::string name = each->path().filename();
        const bool is_env =
            name == ".envrc" || name == ".dev.vars" || name.starts_with(".env.") || name.ends_with(".env");
        if (each->is_symlink(error)) continue;
        if (is_env && each->is_regular_file(error)) files.push_back(directory + name);
        if (each->is_directory(error) && !name.starts_with('.') && name != "node_modules") {
          directories.push_back(directory + name + '/');
        }
      }
    }
  }
  return files;
}

bool is_secret_name(std::string name) {
  static const RE2 hump("([a-z])([A-Z])");
  static const RE2 secret(
      "(?i)(secrets?|token|password|passwd|passphrase|credentials?|(api|access|private|encryption|signing)key|"
      "(^|_)(key|pass|pwd?|pat|salt))(_|\\d*$)");
  static const RE2 harmless(
      "(?i)public|publishable|(partition|sort|primary|foreign|cache|hash|range)_key|(key|token)_id$|"
      "_(url|uri|path|file|dir|name|host|endpoint|header|type|prefix)$");
  RE2::GlobalReplace(&name, hump, "\\1_\\2");
  return RE2::PartialMatch(name, secret) && !RE2::PartialMatch(name, harmless);
}

std::set<std::string> secret_values_in(std::string_view text) {
  // A quoted value may have several lines. A bare one ends at a comment.
  static const RE2 assignment(R"re((?m)^(?:\xef\xbb\xbf)?[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*)re"
                              R"re((?:"((?s:[^"\\]|\\.)*)"|'([^']*)'|`([^`]*)`|([^\s#].*?)(?:[ \t]+#.*)?[ \t\r]*$))re",
                              RE2::Latin1);
  static const RE2 reference_or_path(R"(\$[{(].*|(?:~|\.\.?)/.*|(?:/[a-z.][\w.-]*){2,})");
  std::set<std::string> values;
  re2::StringPiece rest(text.data(), text.size());
  for (std::string name, in_double, in_single, in_ticks, bare;
       RE2::FindAndConsume(&rest, assignment, &name, &in_double, &in_single, &in_ticks, &bare);) {
    const std::string value = in_double.append(in_single).append(in_ticks).append(bare);
    if (!is_secret_name(name) || value.size() > max_value_size || RE2::FullMatch(value, reference_or_path)) continue;
    // Each line alone, since a tool may print something before it.
    for (std::string_view lines = value; !lines.empty();) {
      if (const std::string_view line = trim(take_until(lines, '\n')); !line.starts_with("-----")) values.emplace(line);
    }
  }
  return values;
}

std::set<std::string> tracked_among(const std::vector<std::string>& files, const policy::Machine& machine) {
  const std::string git = machine.find_program("git");
  if (git.empty()) return {};
  // The repository's own settings could name a monitor, which git would run outside the sandbox.
  std::vector<std::string> command{
      git, "-C", machine.project, "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "-z", "--"};
  command.insert(command.end(), files.begin(), files.end());
  const Result<std::string> listed = Process::run(std::move(command), {});
  std::set<std::string> tracked;
  for (std::string_view rest = listed ? *listed : std::string_view(); !rest.empty();)
    tracked.emplace(take_until(rest, '\0'));
  return tracked;
}

bool is_example(std::string_view file) {
  return std::ranges::any_of(std::array{".example", ".sample", ".template", ".dist"},
                             [&](const char* ending) { return file.ends_with(ending); });
}

}  // namespace

std::vector<Secret> env_file_secrets(const policy::Machine& machine) {
  if (machine.project.empty()) return {};
  std::vector<std::string> files;
  std::map<std::string, std::set<std::string>> values;
  for (const std::string& name : find_env_files(machine.project)) {
    const Descriptor file(
        ::open((machine.project + '/' + name).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    const Result<std::string> text = read_rest(file, name, max_file_size);
    if (!text) continue;
    values[name] = secret_values_in(*text);
    if (!values[name].empty()) files.push_back(name);
  }
  if (files.empty()) return {};

  const std::set<std::string> tracked = tracked_among(files, machine);
  std::set<std::string> seen;
  for (const std::string& file : files) {
    if (tracked.contains(file) || is_example(file)) seen.merge(values[file]);
  }
  std::vector<Secret> secrets;
  for (const std::string& file : files) {
    for (const std::string& value : values[file]) {
      if (secrets.size() < max_values && seen.insert(value).second) secrets.emplace_back(value);
    }
  }
  return secrets;
}

}  // namespace penstock::sandbox
