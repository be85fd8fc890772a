#include "proxy/server/settings/policy_file.hpp"

#include <set>
#include <utility>

#include "policy/load/amend/policy_edit.hpp"
#include "policy/load/chosen_file.hpp"
#include "policy/load/load.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/server/settings/fixed_settings.hpp"

namespace penstock::server {
namespace {

Error being_written(const std::string& path) {
  return {Reason::bad_configuration, path + " is being written; it will be loaded when that is done"};
}

}  // namespace

PolicyFile::PolicyFile(std::string path, const Clock& clock, TeamSecrets secrets)
    : path_(std::move(path)), secrets_(secrets), files_(clock) {
  if (path_ != policy::built_in_file) files_.note_read(path_, FileWatch::version_of(path_));
}

bool PolicyFile::has_settled_change() {
  // A root that is missing is no policy to load. A team's file that is missing is a problem to report.
  return !files_.settled_changes().empty() && FileWatch::version_of(path_);
}

policy::IncludeReader PolicyFile::include_reader() {
  const auto read = [this](const std::string& path) -> Result<std::string> {
    const FileWatch::Version before = FileWatch::version_of(path);
    Result<std::string> text = policy::read_included_file(path);
    if (!files_.is_whole(path, before)) return being_written(path);
    files_.note_read(path, before);
    return text;
  };
  if (secrets_ == TeamSecrets::unread) return {read};
  const auto check_secret = [](const policy::SecretRef& reference) -> Status {
    if (reference.kind == policy::SecretRef::Kind::file && is_read_once(reference.name)) return {};
    const Result<Secret> secret = credentials::read_secret(reference);
    return secret ? Status() : secret.error();
  };
  return {read, [this](const std::string& path) { return last_good_.text_of(path); }, check_secret};
}

void PolicyFile::watch_only_files_of(const policy::Policy& policy) {
  std::set<std::string> paths{path_};
  for (const policy::Include& include : policy.includes) paths.insert(include.path);
  files_.keep_only(paths);
}

Result<policy::Policy> PolicyFile::load_first() {
  if (path_ == policy::built_in_file) return policy::load_chosen(std::nullopt);
  return policy::load_file(path_, policy::this_machine(), include_reader());
}

Result<policy::Policy> PolicyFile::load() {
  const FileWatch::Version before = path_ == policy::built_in_file ? std::nullopt : FileWatch::version_of(path_);
  if (!before) return Error{Reason::bad_configuration, path_ + " is missing or is not a regular file"};
  // A root that fails to load reads no included file, and their changes must not bring a reload on every check.
  for (const std::string& path : files_.settled_changes()) {
    if (path != path_) files_.note_read(path, FileWatch::version_of(path));
  }
  Result<policy::Policy> policy = policy::load_file(path_, policy::this_machine(), include_reader());
  if (!files_.is_whole(path_, before)) return being_written(path_);
  files_.note_read(path_, before);
  if (policy) watch_only_files_of(*policy);
  return policy;
}

Result<std::string> PolicyFile::save_rule(std::string_view tool, const std::string& rule,
                                          std::string_view agent_preset) const {
  const policy::Machine machine = policy::this_machine();
  const std::optional<std::string> path = path_ == policy::built_in_file ? policy::chosen_file({}, machine) : path_;
  if (!path) return policy::create_user_policy(agent_preset, tool, rule, machine);
  const Status saved = policy::save_rule(*path, tool, rule, machine);
  return saved ? Result<std::string>(*path) : saved.error();
}

}  // namespace penstock::server
