#include "proxy/sandbox/run_policy.hpp"

#include <algorithm>

#include <sys/stat.h>

#include "policy/loader/load.hpp"
#include "policy/types/file.hpp"
#include "proxy/credentials/secret_reader.hpp"

namespace penstock::sandbox {
namespace {

using policy::SecretRef;

bool names_a_descriptor(const std::string& path) {
  return path.starts_with("/dev/fd/") || path.starts_with("/dev/std") || path.starts_with("/proc/");
}

std::vector<std::string> private_paths(const policy::Policy& policy) {
  std::vector<std::string> paths;
  for (const SecretRef& secret : secrets_named(policy)) {
    if (secret.kind == SecretRef::Kind::file) paths.push_back(secret.name);
  }
  if (policy.server.ca) paths.push_back(policy.server.ca->key);
  if (policy.audit.path) paths.push_back(*policy.audit.path);
  // Made now, or the command could plant a CA there for `serve`.
  if (const auto state = state_directory(); state && make_private_directory(*state)) paths.push_back(*state);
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
    static_cast<void>(make_private_directory(directory));
    paths.insert(paths.end(), {directory, directory + "/policy.yaml"});
  }
  if (policy.file != policy::built_in_file && !names_a_descriptor(policy.file)) {
    paths.push_back(policy.file);
  }
  if (std::string named = machine.variable("PENSTOCK_POLICY"); !named.empty()) paths.push_back(std::move(named));
  if (policy.upstream.ca_file) paths.push_back(*policy.upstream.ca_file);
  return paths;
}

}  // namespace

std::vector<SecretRef> secrets_named(const policy::Policy& policy) {
  std::vector<SecretRef> secrets = policy.redaction.values;
  for (const auto& credential : policy.credentials) secrets.push_back(credential->source);
  for (const policy::Tool& tool : policy.tools) {
    for (const policy::Match& match : tool.matches) {
      if (match.token) secrets.push_back(*match.token);
    }
  }
  if (policy.upstream.proxy && policy.upstream.proxy->auth) secrets.push_back(*policy.upstream.proxy->auth);
  return secrets;
}

Status hide_if_stored(Layout& layout, const std::string& path) {
  struct stat status{};
  const bool is_stored = ::stat(path.c_str(), &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
  return is_stored && !names_a_descriptor(path) ? layout.hide(path) : Status();
}

Status protect(Layout& layout, const policy::Policy& policy, const policy::Machine& machine) {
  for (const std::string& path : private_paths(policy)) {
    if (Status hidden = hide_if_stored(layout, path); !hidden) return hidden;
  }
  for (const std::string& path : trusted_paths(policy, machine)) {
    if (Status frozen = layout.freeze(path); !frozen) return frozen;
  }
  return {};
}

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

  const std::vector<SecretRef> needed = secrets_named(policy);
  for (const SecretRef& secret : all) {
    if (std::ranges::count(needed, secret) == 0 && credentials::read_secret(secret)) {
      policy.redaction.values.push_back(secret);
    }
  }
}

}  // namespace penstock::sandbox
