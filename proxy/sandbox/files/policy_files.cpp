#include "proxy/sandbox/files/policy_files.hpp"

#include <algorithm>
#include <cerrno>

#include <fmt/format.h>
#include <sys/stat.h>

#include "policy/base/text.hpp"
#include "policy/load/load.hpp"
#include "policy/load/registries.hpp"
#include "proxy/audit/write/rotated.hpp"
#include "proxy/audit/write/spool.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/run_policy.hpp"

namespace penstock::sandbox {
namespace {

using policy::SecretRef;

// /dev/fd/N may stand for a file, but also for a pipe or a deleted file, to which no path leads.
bool has_a_place(const std::string& path) { return !real_path(path).empty(); }

// No mount covers a file that is open already. A pipe is empty by the time that the command starts.
Status check_not_on_stdin(const SecretRef& secret) {
  struct stat file{}, input{};
  const bool is_input = secret.kind == SecretRef::Kind::file && ::stat(secret.name.c_str(), &file) == 0 &&
                        ::fstat(STDIN_FILENO, &input) == 0 && S_ISREG(file.st_mode) && file.st_dev == input.st_dev &&
                        file.st_ino == input.st_ino;
  if (!is_input) return {};
  return Error{Reason::bad_configuration,
               fmt::format("the command could read {} on its standard input; pass it on another descriptor or by name",
                           credentials::describe(secret))};
}

// Other users must be able to see that /etc/penstock holds no policy, and the service to read one that is put there.
void make_policy_directory(const std::string& path) {
  constexpr mode_t open_to_all = 0755;
  if (path.starts_with("/etc/") && ::mkdir(path.c_str(), open_to_all) == 0) ::chmod(path.c_str(), open_to_all);
  static_cast<void>(make_private_directory(path));
}

std::vector<std::string> private_paths(const policy::Policy& policy, const policy::Machine& machine) {
  std::vector<std::string> paths;
  for (const SecretRef& secret : secrets_named(policy)) {
    if (secret.kind == SecretRef::Kind::file) paths.push_back(secret.name);
  }
  if (policy.server.ca) paths.push_back(policy.server.ca->key);
  // Made now, or the command could plant a CA there for `serve`.
  if (const auto state = state_directory(); state && make_private_directory(*state)) paths.push_back(*state);
  // `serve` may have run without XDG_STATE_HOME.
  if (const std::string home = machine.path_variable("HOME"); !home.empty()) {
    paths.push_back(home + "/.local/state/penstock");
  }
  return paths;
}

std::vector<std::string> trusted_paths(const View& view, const policy::Policy& policy, policy::Machine machine) {
  std::vector<std::string> directories = policy::policy_directories(machine);
  // A later run may lack the variable.
  machine.environment.erase("XDG_CONFIG_HOME");
  directories.push_back(policy::policy_directories(machine).front());

  std::vector<std::string> paths;
  for (const std::string& directory : directories) {
    // Only what exists can be made read-only. Where this fails, `freeze` checks that the command's attempt would too.
    if (view.is_writable(resolve(directory).path)) make_policy_directory(directory);
    paths.insert(paths.end(), {directory, directory + "/policy.yaml"});
  }
  if (policy.file != policy::built_in_file && has_a_place(policy.file)) paths.push_back(policy.file);
  for (const policy::Include& include : policy.includes) paths.push_back(include.path);
  if (std::string named = machine.variable("PENSTOCK_POLICY"); !named.empty()) paths.push_back(std::move(named));
  for (const auto& credential : policy.credentials) {
    for (std::string& file : credential->trusted_files()) paths.push_back(std::move(file));
  }
  if (policy.upstream.ca_file) paths.push_back(*policy.upstream.ca_file);
  std::ranges::copy(policy.server.also_trusted, std::back_inserter(paths));

  // The `apt` preset's hosts, and the roots that upstreams are checked against.
  std::vector<std::string> if_present{"/etc/apt", machine.variable("SSL_CERT_FILE")};
  const std::string root_directories = machine.variable("SSL_CERT_DIR");
  for (std::string_view rest = root_directories; !rest.empty();) if_present.emplace_back(take_until(rest, ':'));
  std::ranges::copy_if(if_present, std::back_inserter(paths), has_a_place);
  return paths;
}

std::string nearest_existing(std::string path) {
  while (mode_of(path) == 0 && path != "/") path = parent_of(path);
  return path;
}

// An owner can give itself any permission.
bool user_may_change(const std::string& path) {
  struct stat status{};
  return ::access(path.c_str(), W_OK) == 0 ||
         (errno != EROFS && ::stat(path.c_str(), &status) == 0 && status.st_uid == ::geteuid());
}

Status freeze_or_refuse(View& view, const std::string& path) {
  const ResolvedPath resolved = resolve(path);
  view.freeze(resolved);
  if (resolved.error == 0 || is_within(resolved.path, "/proc") || !view.is_writable(resolved.path)) return {};
  const std::string reached = nearest_existing(resolved.path);
  if (!user_may_change(reached)) return {};
  // A file, or a directory that is closed even to its owner as in a Nix store, can stand guard for the path.
  if (resolved.error == ENOTDIR || ::access(reached.c_str(), W_OK) != 0) {
    view.freeze(resolve(reached));
    return {};
  }
  return Error{Reason::bad_configuration,
               fmt::format("the command could create {}, which a later run would trust ({}); create it yourself, or "
                           "remove the link or variable that leads there",
                           path, describe_errno(resolved.error))};
}

}  // namespace

Status hide_policy_secrets(View& view, const policy::Policy& policy, const std::string& log,
                           const policy::Machine& machine) {
  for (const SecretRef& secret : secrets_named(policy)) {
    if (Status checked = check_not_on_stdin(secret); !checked) return checked;
  }
  std::vector<std::string> paths = private_paths(policy, machine);
  std::set<std::string> logs{log, policy.audit.path.value_or(log)};
  for (const policy::Replica& replica : policy.server.replicas) logs.insert(replica.audit_path.value_or(log));
  for (const std::string& each : logs) {
    std::ranges::move(audit::rotated_files(each), std::back_inserter(paths));
    paths.push_back(each);
    if (has_a_place(each)) std::ranges::move(audit::spool_paths(each), std::back_inserter(paths));
  }
  for (const std::string& path : paths) {
    const ResolvedPath secret = resolve(path);
    // Kubernetes rotates a secret by pointing the link ..data at a new directory beside it.
    const auto rotating =
        std::ranges::find(secret.links, "..data", [](const auto& link) { return name_of(link.path); });
    view.hide(rotating == secret.links.end() ? secret : resolve(parent_of(rotating->path)), Rank::secret);
  }
  return {};
}

std::set<std::string> guarded_by(const policy::Policy& policy) {
  std::set<std::string> guarded;
  for (const SecretRef& secret : secrets_named(policy)) guarded.insert(credentials::describe(secret));
  for (const auto& credential : policy.credentials) {
    for (const std::string& file : credential->trusted_files()) guarded.insert("the file " + file);
  }
  for (const policy::Include& include : policy.includes) guarded.insert("the file " + include.path);
  if (policy.upstream.ca_file) guarded.insert("the file " + *policy.upstream.ca_file);
  return guarded;
}

Status freeze_policy_sources(View& view, std::list<Placeholder>& placeholders, const policy::Policy& policy,
                             const policy::Machine& machine) {
  std::vector<std::string> paths = trusted_paths(view, policy, machine);
  for (const std::string& path : policy::loader::npm_settings_files(machine)) {
    if (view.is_writable(resolve(path).path)) placeholders.emplace_front(path);
    paths.push_back(path);
  }
  for (const std::string& path : paths) {
    if (Status frozen = freeze_or_refuse(view, path); !frozen) return frozen;
  }
  return {};
}

}  // namespace penstock::sandbox
