#include "policy/load/registries.hpp"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>
#include <sstream>

#include <re2/re2.h>

#include "policy/base/text.hpp"
#include "policy/load/ask_program.hpp"
#include "proxy/os/file.hpp"

namespace penstock::policy::loader {
namespace {

namespace fs = std::filesystem;

// A gateway may hold the settings without having npm.
constexpr const char* usual_npmrc_files[] = {"/usr/local/etc/npmrc", "/usr/etc/npmrc", "/etc/npmrc"};

// Empty if there is no such file.
std::string read_settings(const fs::path& path) {
  std::error_code ignored;
  if (!path.is_absolute() || !fs::is_regular_file(path, ignored)) return {};
  auto text = read_file(path, std::size_t{1} << 20);
  if (!text) return {};
  return text->starts_with("\uFEFF") ? text->substr(3) : *text;
}

std::vector<std::string> words_of(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

// A file of the package whose bin/ holds the program, once links are followed. Empty if it is not on the PATH.
fs::path in_package_of(std::string_view name, const char* file, const Machine& machine) {
  const fs::path found = real_path(machine.find_program(name));
  return found.empty() ? found : found.parent_path().parent_path() / file;
}

// npm's settings, added from the strongest source to the weakest.
class NpmSettings {
 public:
  explicit NpmSettings(const Machine& machine) : machine_(machine) {}

  void add_environment() {
    constexpr std::string_view prefix = "npm_config_";
    for (const auto& [name, value] : machine_.environment) {
      const std::string key = lower_case(name);
      if (key.starts_with(prefix) && !value.empty()) values_[key.substr(prefix.size())] = value;
    }
  }

  void add_file(const fs::path& path) {
    static const RE2 setting(R"re(\s*([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;#]*)).*)re", RE2::Latin1);
    const std::string text = read_settings(path);
    std::map<std::string, std::string> found;
    // What follows a [section] is not a setting of npm's own.
    for (std::string_view rest = text; !rest.empty() && !rest.starts_with('[');) {
      std::string key, in_double, in_single, bare;
      if (RE2::FullMatch(std::string(take_until(rest, '\n')), setting, &key, &in_double, &in_single, &bare)) {
        found[key] = expand(in_double.append(in_single).append(bare));
      }
    }
    values_.merge(found);
  }

  std::string get(const std::string& key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? std::string() : found->second;
  }

  /// Empty unless it is absolute.
  fs::path get_path(const std::string& key) const { return locate(get(key)); }

  fs::path locate(std::string path) const {
    if (const std::string home = machine_.path_variable("HOME"); path.starts_with("~/") && !home.empty()) {
      path.replace(0, 1, home);
    }
    return path.starts_with('/') ? fs::path(machine_.root + path) : fs::path();
  }

 private:
  std::string expand(std::string_view value) const {
    std::string out;
    for (auto start = value.find("${"); start != std::string_view::npos; start = value.find("${")) {
      out += value.substr(0, start);
      value.remove_prefix(start + 2);
      out += machine_.variable(take_until(value, '}'));
    }
    return out.append(value);
  }

  const Machine& machine_;
  std::map<std::string, std::string> values_;
};

// npm's own file is the weakest, yet it can say where the global one is.
fs::path global_npmrc(NpmSettings settings, const fs::path& built_in, const Machine& machine) {
  settings.add_file(built_in);
  if (fs::path chosen = settings.get_path("globalconfig"); !chosen.empty()) return chosen;
  fs::path prefix = settings.get_path("prefix");
  if (prefix.empty()) prefix = settings.locate(machine.path_variable("PREFIX"));
  return prefix.empty() ? in_package_of("node", "etc/npmrc", machine) : prefix / "etc/npmrc";
}

// Yarn has a default registry of its own. Where npm is set to a mirror, only a registry that Yarn is set to counts.
std::string yarn_registry(bool may_be_default, const Machine& machine) {
  const std::string home = machine.root + machine.path_variable("HOME");
  std::string settings = read_settings(home + "/.yarnrc") + read_settings(home + "/.yarnrc.yml");
  for (const auto& [name, value] : machine.environment) {
    if (lower_case(name).starts_with("yarn_")) settings.append(name).append(value);
  }
  if (!may_be_default && lower_case(settings).find("registry") == std::string::npos) return {};
  // Yarn 2 renamed the key.
  std::string registry = ask_for_setting("yarn", "npmRegistryServer", settings, machine);
  return registry.empty() ? ask_for_setting("yarn", "registry", settings, machine) : registry;
}

void add_apt_uri(std::string uri, std::vector<std::string>& uris, const Machine& machine) {
  constexpr std::string_view mirror_list = "mirror+file:";
  if (!uri.starts_with(mirror_list)) {
    RE2::GlobalReplace(&uri, R"(\$\(ARCH\))", "*");
    uris.push_back(std::move(uri));
    return;
  }
  const std::string list = read_settings(machine.root + uri.substr(mirror_list.size()));
  for (std::string_view rest = list; !rest.empty();) {
    const std::vector<std::string> words = words_of(take_until(rest, '\n'));
    if (!words.empty() && !words.front().starts_with('#')) uris.push_back(words.front());
  }
}

// deb [OPTIONS] URI SUITE COMPONENT...
std::vector<std::string> one_line_uris(std::string_view text) {
  static const RE2 entry(R"re(\s*deb(?:-src)?\s+(?:\[[^\]]*\]\s*)?"?([^\s"#]+).*)re", RE2::Latin1);
  std::vector<std::string> uris;
  for (std::string uri; !text.empty();) {
    if (RE2::FullMatch(std::string(take_until(text, '\n')), entry, &uri)) uris.push_back(uri);
  }
  return uris;
}

// Stanzas of "Field: value", which an indented line continues and an empty one ends.
std::vector<std::string> deb822_uris(std::string_view text) {
  std::vector<std::string> uris;
  while (!text.empty()) {
    std::map<std::string, std::string> stanza;
    std::string field;
    for (std::string_view line = take_until(text, '\n'); !trim(line).empty(); line = take_until(text, '\n')) {
      if (line.starts_with('#')) continue;
      if (line.front() != ' ' && line.front() != '\t') field = lower_case(trim(take_until(line, ':')));
      stanza[field].append(" ").append(line);
    }
    const std::string enabled = lower_case(trim(stanza["enabled"]));
    if (enabled == "no" || enabled == "false" || enabled == "off" || enabled == "0") continue;
    std::ranges::move(words_of(stanza["uris"]), std::back_inserter(uris));
  }
  return uris;
}

}  // namespace

std::vector<std::string> npm_registries(const Machine& machine) {
  NpmSettings settings(machine);
  settings.add_environment();
  const fs::path user = settings.get_path("userconfig");
  settings.add_file(user.empty() ? settings.locate("~/.npmrc") : user);
  const fs::path built_in = in_package_of("npm", "npmrc", machine);
  settings.add_file(global_npmrc(settings, built_in, machine));
  settings.add_file(built_in);
  for (const char* usual : usual_npmrc_files) settings.add_file(settings.locate(usual));
  const std::string named = settings.get("registry");
  std::vector registries{named.empty() ? ask_for_setting("npm", "registry", "", machine) : named,
                         yarn_registry(named.empty(), machine)};
  std::erase(registries, "");
  return registries;
}

std::set<std::string> npm_settings_files(const Machine& machine) {
  std::set<std::string> files;
  const auto add = [&](const fs::path& file) {
    if (file.is_absolute()) files.insert(file);
  };
  const auto add_named_in = [&](const NpmSettings& settings) {
    add(settings.get_path("userconfig"));
    add(settings.get_path("globalconfig"));
    add(settings.get_path("prefix") / "etc/npmrc");
  };
  NpmSettings variables(machine);
  variables.add_environment();
  add_named_in(variables);
  add(variables.locate("~/.npmrc"));
  add(variables.locate(machine.path_variable("PREFIX")) / "etc/npmrc");
  add(in_package_of("node", "etc/npmrc", machine));
  add(in_package_of("npm", "npmrc", machine));
  for (const char* usual : usual_npmrc_files) add(variables.locate(usual));
  for (const std::string& file : std::set(files)) {
    NpmSettings alone(machine);
    alone.add_file(file);
    add_named_in(alone);
  }
  for (const char* yarns : {"~/.yarnrc", "~/.yarnrc.yml"}) add(variables.locate(yarns));
  return files;
}

std::vector<std::string> apt_repositories(const Machine& machine) {
  std::vector<fs::path> files{machine.root + "/etc/apt/sources.list"};
  std::error_code error;
  for (fs::directory_iterator entry(machine.root + "/etc/apt/sources.list.d", error), end; !error && entry != end;
       entry.increment(error)) {
    files.push_back(entry->path());
  }
  std::sort(files.begin() + 1, files.end());

  std::vector<std::string> uris;
  for (const fs::path& file : files) {
    const bool is_one_line = file.extension() == ".list";
    if (!is_one_line && file.extension() != ".sources") continue;
    const std::string text = read_settings(file);
    for (std::string& uri : is_one_line ? one_line_uris(text) : deb822_uris(text)) {
      add_apt_uri(std::move(uri), uris, machine);
    }
  }
  return uris;
}

}  // namespace penstock::policy::loader
