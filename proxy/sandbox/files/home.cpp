#include "proxy/sandbox/files/home.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"

namespace penstock::sandbox {
namespace {

constexpr std::size_t max_dotfile = std::size_t{1} << 20;

// Each names a directory that a tool writes to, in place of one in the home.
constexpr std::array cache_variables{"XDG_CACHE_HOME",   "XDG_CONFIG_HOME",   "XDG_DATA_HOME",
                                     "XDG_STATE_HOME",   "CARGO_HOME",        "RUSTUP_HOME",
                                     "GOPATH",           "GOMODCACHE",        "GOCACHE",
                                     "GRADLE_USER_HOME", "PIP_CACHE_DIR",     "UV_CACHE_DIR",
                                     "npm_config_cache", "NPM_CONFIG_CACHE",  "PNPM_HOME",
                                     "CCACHE_DIR",       "CARGO_TARGET_DIR",  "YARN_CACHE_FOLDER",
                                     "CODEX_HOME",       "CLAUDE_CONFIG_DIR", "PLAYWRIGHT_BROWSERS_PATH",
                                     "GEMINI_CLI_HOME"};

std::vector<std::string> links_in(const std::string& directory) {
  std::vector<std::string> links;
  std::error_code error, ignored;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->is_symlink(ignored)) links.push_back(entry->path());
  }
  return links;
}

// A whole home or /tmp is never revealed as a side effect.
bool may_reveal(const View& view, const ResolvedPath& resolved) {
  const auto own = view.places().find(resolved.path);
  const bool is_private_directory = own != view.places().end() && own->second.access == Access::temporary;
  const bool is_above_a_home =
      std::ranges::any_of(view.homes, [&](auto& home) { return is_within(home, resolved.path); });
  return resolved.error == 0 && (S_ISDIR(resolved.mode) || S_ISREG(resolved.mode)) && !is_private_directory &&
         !is_above_a_home && view.untrusted_link(resolved) == nullptr;
}

void reveal_as_copy(View& view, const ResolvedPath& resolved) {
  if (may_reveal(view, resolved))
    view.reveal(resolved, {S_ISDIR(resolved.mode) ? Access::copy_on_write : Access::read_only});
}

// Programs in PREFIX/bin need the rest of PREFIX, if that is an installation and not just a folder that has a bin.
void reveal_installation(View& view, const std::string& programs) {
  const std::string name = name_of(programs);
  const std::string prefix = parent_of(programs);
  if (name != "bin" && name != "sbin" && name != "condabin" && name != "shims") return;
  const auto has = [&](const char* part) { return mode_of(child_of(prefix, part)) != 0; };
  // A checkout or a project with secrets is not one, though it has a bin and a lib.
  if (has(".git") || has(".env")) return;
  if (std::ranges::any_of(std::array{"lib", "lib64", "libexec", "versions", "installs"}, has))
    reveal_as_copy(view, resolve(prefix));
}

// A command could have made this link, so it reveals nothing but an installation of Python.
void reveal_interpreter(View& view, const std::string& environment) {
  const std::string prefix = parent_of(parent_of(real_path(environment + "/bin/python")));
  if (prefix.size() > 1 && !view.is_visible(prefix) && !expand_glob(prefix + "/lib/python3*/os.py").empty()) {
    reveal_as_copy(view, resolve(prefix));
  }
}

void reveal_search_path(View& view, const std::string& search_path) {
  for (std::string_view rest = search_path; !rest.empty();) {
    const std::string entry(take_until(rest, ':'));
    if (!entry.starts_with('/')) continue;
    const ResolvedPath directory = resolve(entry);
    if (!may_reveal(view, directory) || view.is_writable(directory.path)) continue;
    reveal_installation(view, directory.path);
    reveal_as_copy(view, directory);
    // The system's directories are large, and their links do not lead into a home.
    if (view.deciding(directory.path).second.access != Access::copy_on_write) continue;
    for (const std::string& link : links_in(directory.path)) {
      const ResolvedPath program = resolve(link);
      if (!S_ISREG(program.mode) || (program.mode & S_IXUSR) == 0 || !may_reveal(view, program)) continue;
      if (!view.is_visible(program.path)) reveal_installation(view, parent_of(program.path));
      reveal_as_copy(view, program);
    }
  }
}

// A cache on another disk would be read-only, like all else.
void reveal_cache(View& view, const ResolvedPath& cache) {
  if (!S_ISDIR(cache.mode) || !may_reveal(view, cache)) return;
  reveal_as_copy(view, cache);
  const Access access = view.deciding(cache.path).second.access;
  if ((access == Access::read_only || access == Access::sealed) && ::access(cache.path.c_str(), W_OK) == 0) {
    view.set(cache.path, {Access::copy_on_write});
  }
}

// Dotfile managers link ~/.gitconfig to ~/dotfiles/gitconfig, and ~/.config/git/ignore likewise.
void reveal_linked_dotfiles(View& view, const std::string& directory, int levels_below) {
  const bool is_home = view.homes.contains(directory);
  std::error_code error, ignored;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string& path = entry->path().native();
    const bool is_link = entry->is_symlink(ignored);
    if (!is_link && (levels_below == 0 || !entry->is_directory(ignored))) continue;
    const std::string name = name_of(path);
    if ((is_home && !name.starts_with('.')) || !view.is_visible(path) || view.is_writable(path)) continue;
    if (is_link) reveal_dotfile(view, resolve(path));
    if (levels_below > 0 && name != ".cache")
      reveal_linked_dotfiles(view, real_path(path), is_home && name == ".config" ? 1 : 0);
  }
}

}  // namespace

void add_homes(View& view, const policy::Machine& machine) {
  const std::string named = machine.path_variable("HOME");
  for (const std::string& path : {named, account_home()}) {
    const ResolvedPath home = resolve(path);
    struct stat status{};
    if (path.empty() || home.path == "/" || ::stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) continue;
    // A service's account may name a system directory as its home.
    if (path != named && status.st_uid != ::geteuid()) continue;
    view.reveal(home, {Access::copy_on_write});
    view.set(home.path, {Access::copy_on_write});
    view.homes.insert(home.path);
    for (const std::string& name : names_in(home.path)) {
      if (name.starts_with('.')) continue;
      view.places().try_emplace(child_of(home.path, name), Place{Access::hidden, Rank::incidental});
    }
  }
}

void reveal_tools(View& view, const policy::Machine& machine) {
  for (const char* variable : cache_variables) {
    if (const std::string path = machine.path_variable(variable); !path.empty()) reveal_cache(view, resolve(path));
  }
  for (const std::string& home : view.homes) reveal_linked_dotfiles(view, home, 1);
  if (!machine.project.empty()) {
    for (const char* name : {"/.venv", "/venv"}) reveal_interpreter(view, machine.project + name);
  }
  reveal_search_path(view, machine.variable("PATH"));
  for (const char* variable : {"JAVA_HOME", "GOROOT", "MAVEN_HOME", "ANDROID_HOME", "DOTNET_ROOT"}) {
    if (const std::string path = machine.path_variable(variable); !path.empty()) reveal_as_copy(view, resolve(path));
  }
}

void reveal_dotfile(View& view, const ResolvedPath& target) {
  if (!may_reveal(view, target)) return;
  if (S_ISDIR(target.mode)) return reveal_cache(view, target);
  auto content =
      (target.mode & S_IXUSR) == 0 && !view.is_visible(target.path) ? read_file(target.path, max_dotfile) : Error();
  content ? view.reveal(target, {Access::edited, Rank::built_in, std::move(*content)}) : reveal_as_copy(view, target);
}

void reveal_program(View& view, const std::string& program) {
  if (program.find('/') == std::string::npos) return;
  if (const ResolvedPath file = resolve(program); S_ISREG(file.mode)) reveal_as_copy(view, file);
}

}  // namespace penstock::sandbox
