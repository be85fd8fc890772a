#include "proxy/sandbox/files/system.hpp"

#include <algorithm>
#include <array>

#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"

namespace penstock::sandbox {
namespace {

constexpr std::size_t max_ssh_config = std::size_t{1} << 20;
constexpr int max_include_depth = 4;

void add_devices(View& view) {
  view.set("/dev", {Access::temporary, Rank::incidental});
  for (const char* path : {"/dev/shm", "/dev/pts"}) view.set(path, {Access::temporary, Rank::incidental});
  for (const char* path : {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
    if (S_ISCHR(mode_of(path))) view.set(path, {Access::read_only});
  }
  for (const auto& [path, target] : {std::pair("/dev/fd", "/proc/self/fd"),
                                     {"/dev/stdin", "/proc/self/fd/0"},
                                     {"/dev/stdout", "/proc/self/fd/1"},
                                     {"/dev/stderr", "/proc/self/fd/2"},
                                     {"/dev/ptmx", "pts/ptmx"}}) {
    view.set(path, {Access::link, Rank::built_in, target});
  }
  // The command has pseudo-terminals of its own, so the user's other ones are out of reach. ttyname() finds this one.
  for (const int stream : {STDERR_FILENO, STDOUT_FILENO, STDIN_FILENO}) {
    if (const char* terminal = ::ttyname(stream))
      view.set("/dev/console", {Access::read_only, Rank::built_in, terminal});
  }
}

// In the sandbox, root's files seem to be nobody's, and ssh refuses to include a file of any owner but root or the
// user.
void copy_ssh_includes(View& view, std::string_view config, int depth) {
  while (!config.empty()) {
    std::string line(trim(take_until(config, '\n')));
    std::ranges::replace_if(line, [](char c) { return c == '\t' || c == '=' || c == '"'; }, ' ');
    std::string_view words = line;
    if (!equals_ignoring_case(take_until(words, ' '), "include")) continue;
    while (!words.empty()) {
      const std::string pattern(take_until(words, ' '));
      if (pattern.empty()) continue;
      for (const std::string& path : expand_glob(pattern.starts_with('/') ? pattern : "/etc/ssh/" + pattern)) {
        const auto included = read_file(path, max_ssh_config);
        if (!included) continue;
        view.replace({path}, *included);
        if (depth < max_include_depth) copy_ssh_includes(view, *included, depth + 1);
      }
    }
  }
}

}  // namespace

void add_private_directories(View& view, const policy::Machine& machine) {
  for (const char* path : {"/tmp", "/var/tmp", "/run"}) {
    if (const std::string real = real_path(path); !real.empty()) view.set(real, {Access::temporary, Rank::incidental});
  }
  add_devices(view);
  for (const char* variable : {"TMPDIR", "XDG_RUNTIME_DIR"}) {
    const std::string real = real_path(machine.path_variable(variable));
    const bool is_in_project = !machine.project.empty() && is_within(real, machine.project);
    if (real.size() > 1 && !is_in_project) view.set(real, {Access::temporary, Rank::incidental});
  }
}

void seal_data_directories(View& view) {
  // Packages change these, and the command should see that at once. No service keeps a socket in them.
  static constexpr std::array<std::string_view, 11> live{"bin",    "boot", "etc",  "lib", "lib32", "lib64",
                                                         "libx32", "proc", "sbin", "sys", "usr"};
  if (view.is_writable("/")) return;
  for (const std::string& name : names_in("/")) {
    const std::string path = '/' + name;
    if (std::ranges::count(live, name) != 0 || !S_ISDIR(mode_of(path)) || ::access(path.c_str(), X_OK) != 0) continue;
    view.places().try_emplace(path, Place{Access::sealed});
  }
}

void adapt_system_files(View& view) {
  // A search domain would be given an address like any other name. The file is often a link into /run.
  const ResolvedPath resolver = resolve("/etc/resolv.conf");
  const Place settings{Access::replaced, Rank::user, "nameserver 127.0.0.1\nsearch .\n"};
  if (resolver.error == 0 || !view.is_visible(resolver.path)) view.reveal(resolver, settings);

  if (const auto config = read_file("/etc/ssh/ssh_config", max_ssh_config)) copy_ssh_includes(view, *config, 1);
}

}  // namespace penstock::sandbox
