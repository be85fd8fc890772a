#include "proxy/sandbox/npm_settings.hpp"

#include <filesystem>

#include "policy/types/file.hpp"
#include "policy/types/text.hpp"

namespace penstock::sandbox {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_settings_size = std::size_t{1} << 20;

struct Search {
  void add(std::string path) {
    if (const std::string home = machine.path_variable("HOME"); path.starts_with("~/") && !home.empty()) {
      path.replace(0, 1, home);
    }
    if (path.starts_with('/')) files.insert(std::move(path));
  }

  void add_setting(std::string_view key, const std::string& value) {
    if (key == "userconfig" || key == "globalconfig") add(value);
    if (key == "prefix" && !value.empty()) add(value + "/etc/npmrc");
  }

  std::string value_of(std::string_view text) const {
    const bool is_quoted = text.starts_with('"') || text.starts_with('\'');
    text = is_quoted ? text.substr(1, text.find(text.front(), 1) - 1) : text.substr(0, text.find_first_of(" \t;#"));
    std::string value;
    for (auto start = text.find("${"); start != std::string_view::npos; start = text.find("${")) {
      value += text.substr(0, start);
      text.remove_prefix(start + 2);
      value += machine.variable(take_until(text, '}'));
    }
    return value.append(text);
  }

  void add_those_named_in(const std::string& path) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) return;
    const auto text = read_file(path, max_settings_size);
    std::string_view rest = text ? std::string_view(*text) : "";
    if (rest.starts_with("\uFEFF")) rest.remove_prefix(3);
    while (!rest.empty()) {
      std::string_view line = take_until(rest, '\n');
      const std::string_view key = trim(take_until(line, '='));
      add_setting(key, value_of(trim(line)));
    }
  }

  /// The program is bin/NAME of its package, once links are followed.
  void add_in_package_of(std::string_view program, const char* file) {
    const std::string search_path = machine.variable("PATH");
    for (std::string_view rest = search_path; !rest.empty();) {
      const fs::path directory(take_until(rest, ':'));
      std::error_code error;
      const fs::path found = fs::canonical(directory / program, error);
      if (directory.is_absolute() && !error) return add(found.parent_path().parent_path() / file);
    }
  }

  const policy::Machine& machine;
  std::set<std::string> files{"/usr/local/etc/npmrc", "/usr/etc/npmrc", "/etc/npmrc"};
};

}  // namespace

std::set<std::string> npm_settings_files(const policy::Machine& machine) {
  Search search{machine};
  search.add("~/.npmrc");
  search.add_setting("prefix", machine.path_variable("PREFIX"));
  search.add_in_package_of("node", "etc/npmrc");
  search.add_in_package_of("npm", "npmrc");
  constexpr std::string_view prefix = "npm_config_";
  for (const auto& [name, value] : machine.environment) {
    const std::string key = lower_case(name);
    if (key.starts_with(prefix)) search.add_setting(std::string_view(key).substr(prefix.size()), value);
  }
  for (const std::string& path : std::set(search.files)) search.add_those_named_in(path);
  return search.files;
}

}  // namespace penstock::sandbox
