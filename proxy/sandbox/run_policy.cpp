#include "proxy/sandbox/run_policy.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <sys/stat.h>

#include "policy/loader/load.hpp"
#include "policy/loader/registries.hpp"
#include "policy/types/file.hpp"
#include "policy/types/text.hpp"
#include "proxy/audit/rotated.hpp"
#include "proxy/credentials/secret_reader.hpp"

namespace penstock::sandbox {
namespace {

using policy::SecretRef;

// /dev/fd/N may stand for a file, but also for a pipe or a deleted file, to which no path leads.
bool has_a_place(const std::string& path) {
  std::error_code error;
  return !std::filesystem::canonical(path, error).empty();
}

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

std::vector<std::string> trusted_paths(const policy::Policy& policy, policy::Machine machine) {
  std::vector<std::string> directories = policy::policy_directories(machine);
  // A later run may lack the variable.
  machine.environment.erase("XDG_CONFIG_HOME");
  directories.push_back(policy::policy_directories(machine).front());

  std::vector<std::string> paths;
  for (const std::string& directory : directories) {
    // Only what exists can be made read-only. Where this fails, `freeze` checks that the command's attempt would too.
    make_policy_directory(directory);
    paths.insert(paths.end(), {directory, directory + "/policy.yaml"});
  }
  if (policy.file != policy::built_in_file && has_a_place(policy.file)) paths.push_back(policy.file);
  if (std::string named = machine.variable("PENSTOCK_POLICY"); !named.empty()) paths.push_back(std::move(named));
  for (const auto& credential : policy.credentials) {
    for (std::string& file : credential->trusted_files()) paths.push_back(std::move(file));
  }
  if (policy.upstream.ca_file) paths.push_back(*policy.upstream.ca_file);

  // The `apt` preset's hosts, and the roots that upstreams are checked against.
  std::vector<std::string> if_present{"/etc/apt", machine.variable("SSL_CERT_FILE")};
  const std::string root_directories = machine.variable("SSL_CERT_DIR");
  for (std::string_view rest = root_directories; !rest.empty();) if_present.emplace_back(take_until(rest, ':'));
  std::ranges::copy_if(if_present, std::back_inserter(paths), has_a_place);
  return paths;
}

}  // namespace

std::vector<SecretRef> secrets_named(const policy::Policy& policy) {
  std::vector<SecretRef> secrets = policy.redaction.values;
  for (const auto& credential : policy.credentials) {
    for (SecretRef& secret : credential->secrets()) secrets.push_back(std::move(secret));
  }
  for (const policy::Tool& tool : policy.tools) {
    for (const policy::Match& match : tool.matches) {
      if (match.token) secrets.push_back(*match.token);
    }
  }
  if (policy.audit.key) secrets.push_back(*policy.audit.key);
  if (policy.upstream.proxy && policy.upstream.proxy->auth) secrets.push_back(*policy.upstream.proxy->auth);
  if (policy.server.admin && policy.server.admin->token) secrets.push_back(*policy.server.admin->token);
  if (policy.server.store && policy.server.store->password) secrets.push_back(*policy.server.store->password);
  if (const auto& webhook = policy.server.webhook; webhook && webhook->secret_url) {
    secrets.push_back(*webhook->secret_url);
  }
  return secrets;
}

Status hide_if_stored(Layout& layout, const std::string& path) {
  struct stat status{};
  const bool is_stored = ::stat(path.c_str(), &status) == 0 && !S_ISCHR(status.st_mode) && has_a_place(path);
  return is_stored ? layout.hide(path) : Status();
}

Status hide_log(Layout& layout, const std::string& path) {
  for (const std::string& rotated : audit::rotated_files(path)) {
    if (Status hidden = hide_if_stored(layout, rotated); !hidden) return hidden;
  }
  return hide_if_stored(layout, path);
}

Status protect(Layout& layout, const policy::Policy& policy, const policy::Machine& machine) {
  for (const SecretRef& secret : secrets_named(policy)) {
    if (Status checked = check_not_on_stdin(secret); !checked) return checked;
  }
  for (const std::string& path : private_paths(policy, machine)) {
    if (Status hidden = hide_if_stored(layout, path); !hidden) return hidden;
  }
  if (policy.audit.path) {
    if (Status hidden = hide_log(layout, *policy.audit.path); !hidden) return hidden;
  }
  for (const std::string& path : trusted_paths(policy, machine)) {
    if (Status frozen = layout.freeze(path); !frozen) return frozen;
  }
  for (const std::string& path : policy::loader::npm_settings_files(machine)) {
    if (Status reserved = layout.reserve(path); !reserved) return reserved;
  }
  return {};
}

bool asks_for_approval(const policy::Tool& tool) { return std::ranges::any_of(tool.allow, &policy::Rule::approval); }

void narrow(policy::Policy& policy, policy::Tool tool) {
  const std::vector<SecretRef> all = secrets_named(policy);
  std::erase_if(policy.credentials, [&](const auto& credential) {
    return std::ranges::none_of(tool.allow, [&](const policy::Rule& rule) { return rule.credential == credential; });
  });
  tool.matches.clear();
  policy.server.listen = {{.mode = policy::Listener::Mode::transparent, .tool = tool.name},
                          {.mode = policy::Listener::Mode::dns}};
  policy.tools.clear();
  policy.tools.push_back(std::move(tool));
  policy.tests.clear();
  // The person at the terminal is told of refusals on exit, but cannot be told of approvals there.
  if (auto& webhook = policy.server.webhook; webhook && webhook->on_approval && asks_for_approval(policy.tools[0])) {
    webhook->on_deny = webhook->on_secret = false;
  } else {
    webhook.reset();
  }
  if (policy.server.admin) policy.server.admin->token.reset();

  const std::vector<SecretRef> needed = secrets_named(policy);
  for (const SecretRef& secret : all) {
    if (std::ranges::count(needed, secret) == 0 && credentials::read_secret(secret)) {
      policy.redaction.values.push_back(secret);
    }
  }
}

}  // namespace penstock::sandbox
