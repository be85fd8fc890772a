#include "proxy/cli/run/own_credentials.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "proxy/cli/run/agent_presets.hpp"
#include "proxy/credentials/logins/login_file.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/os/file.hpp"

namespace penstock::cli {
namespace {

using policy::Credential;
using policy::Entrance;
using policy::SecretRef;
using Format = policy::LoginSource::Format;

// No policy can give a credential a name with a colon.
std::string name_for(const AgentPreset& preset, std::string_view kind) {
  return fmt::format("{}:{}", preset.name, kind);
}

Credential credential_named(std::string name, std::string_view header = {}) {
  Credential credential{.name = std::move(name), .location = {"run"}};
  if (!header.empty()) credential.inject = {policy::Injection::Kind::header, std::string(header)};
  return credential;
}

std::shared_ptr<const Credential> missing(std::string name, std::string cause) {
  Credential credential = credential_named(std::move(name));
  credential.minted = std::make_shared<const policy::SourceSettings>(
      policy::SourceSettings{.kind = policy::MissingSource{std::move(cause)}, .name = "missing"});
  return std::make_shared<const Credential>(std::move(credential));
}

std::shared_ptr<const Credential> closed(const AgentPreset& preset) {
  return missing(name_for(preset, "other"),
                 fmt::format("the command tried a sign-in or an account that is not this run's; sign in outside the "
                             "sandbox, or give the {} preset `credential: none` to let it use any account",
                             preset.name));
}

SecretRef reference_to(const KeyVariable& variable) { return {SecretRef::Kind::env, std::string(variable.name)}; }

bool is_set(const KeyVariable& variable) { return credentials::read_secret(reference_to(variable)).has_value(); }

// Anthropic's API takes a key or a login at one host. The others have a host for each.
bool api_takes_login(const AgentPreset& preset) { return preset.agent.login == Format::claude_code; }

// Codex asks the login's host for its list of models with a key too.
bool takes_either(const policy::Rule& rule) {
  return rule.paths.size() == 1 && rule.paths.front().text() == "/backend-api/codex/models";
}

bool is_usual(const AgentPreset& preset, const Credential& credential) {
  return std::ranges::any_of(preset.variables,
                             [&](const KeyVariable& each) { return credential.source == reference_to(each); });
}

/// An earlier rule that lets the command write to the same host with a key of its own. May be null.
const policy::Rule* rule_ahead_of(const policy::Rule& guarded, const policy::Tool& tool) {
  const policy::Rule* found = std::find_if(tool.allow.data(), &guarded, [&](const policy::Rule& rule) {
    return rule.preset.empty() && !rule.credential && !rule.methods.is_read_only() && rule.host.covers(guarded.host);
  });
  return found != &guarded ? found : nullptr;
}

}  // namespace

Status OwnCredentials::bring(policy::Policy& policy, policy::Tool& tool) {
  std::map<std::string, Found> by_entry;
  for (policy::Rule& rule : tool.allow) {
    const AgentPreset* preset = rule.entrance == Entrance::none ? nullptr : find_agent_preset(rule.preset);
    if (preset == nullptr) continue;
    // An entry's first rule is for its API, and has the credential that the entry names.
    const auto [entry, is_first] = by_entry.try_emplace(rule.id + ' ' + rule.preset);
    if (is_first) {
      if (is_settled_ && (!by_preset_.contains(rule.preset) || (!rule.credential && !by_preset_[rule.preset].key))) {
        return Error{Reason::bad_configuration, fmt::format("the {} preset cannot be added to a live run, which reads "
                                                            "keys and logins only as it starts; start the run again",
                                                            rule.preset)};
      }
      const auto [known, is_new] = by_preset_.try_emplace(rule.preset, Found{.closed = closed(*preset)});
      if (is_new) guard(*preset);
      if (const policy::Rule* ahead = is_settled_ ? nullptr : rule_ahead_of(rule, tool)) {
        notices_.push_back(
            fmt::format("rule {} comes before the {} preset, so what it matches goes to {} with the "
                        "command's own key and not yours; move it after the preset",
                        ahead->id, preset->name, rule.host.to_string()));
      }
      Found& own = known->second;
      if (!rule.credential && !own.key) find(*preset, own);
      entry->second = rule.credential ? Found{.closed = own.closed} : own;
      if (rule.credential && is_usual(*preset, *rule.credential)) {
        entry->second.key = rule.credential;
        if (!is_settled_) stand_in_for_key(*preset, rule.credential->source->name);
      }
    }
    if (rule.credential) continue;
    const Found& found = entry->second;
    if (rule.entrance == Entrance::key) rule.credential = found.key;
    if (rule.entrance == Entrance::login)
      rule.credential = !found.login && takes_either(rule) ? found.key : found.login;
    if (!rule.credential) rule.credential = found.closed;
    if (std::ranges::count(policy.credentials, rule.credential) == 0) policy.credentials.push_back(rule.credential);
  }
  policy.redaction.values.insert(policy.redaction.values.end(), guarded_.begin(), guarded_.end());
  policy::prepare(tool);
  return {};
}

// Whichever credential is used, the others stay out of the sandbox too.
void OwnCredentials::guard(const AgentPreset& preset) {
  for (const KeyVariable& variable : preset.variables) {
    if (is_set(variable)) guarded_.push_back(reference_to(variable));
  }
  const std::string path = preset.agent.login_path(machine_);
  files_.hidden.insert({path, credentials::draft_of(sandbox::resolve(path).path)});
  if (preset.agent.login != Format::claude_code) return;
  const policy::LoginSource settings = preset.agent.saved_key(machine_);
  if (const auto saved = credentials::read_login(settings); saved && saved->is_signed_in())
    files_.filtered.insert(settings.path);
}

void OwnCredentials::find(const AgentPreset& preset, Found& found) {
  const bool takes_login = preset.is_agents_own || api_takes_login(preset);
  std::string problem;
  const auto take = [&](const Result<CredentialPtr>& saved) {
    if (!saved && problem.empty()) problem = " (" + saved.error().message + ')';
    return saved ? *saved : nullptr;
  };
  found.key = key_in_variable(preset);
  if (!found.key && preset.agent.login == Format::codex) found.key = take(saved_key(preset));
  // Gemini CLI's settings may choose its login although a key is set.
  if (takes_login && (!found.key || preset.agent.login == Format::gemini_cli)) found.login = take(saved_login(preset));
  if (api_takes_login(preset) && !found.key) found.key = found.login ? found.login : take(saved_key(preset));
  if (found.key) return;
  if (found.login) {
    found.key = found.closed;
    return;
  }
  std::string cause = fmt::format("the {} preset has no key or login, so its requests are refused; set {}", preset.name,
                                  preset.variables.front().name);
  if (takes_login)
    cause += fmt::format(", or sign in by running `{}` outside the sandbox", preset.agent.how_to_sign_in);
  notices_.push_back(cause + problem);  // The command reads the cause too, so that names none of the user's files.
  found.key = found.login = missing(name_for(preset, "missing"), std::move(cause));
}

OwnCredentials::CredentialPtr OwnCredentials::key_in_variable(const AgentPreset& preset) {
  const auto variable = std::ranges::find_if(preset.variables, is_set);
  if (variable == preset.variables.end()) return nullptr;
  stand_in_for_key(preset, variable->name);
  Credential credential = credential_named(name_for(preset, "key"), variable->header);
  credential.source = reference_to(*variable);
  return std::make_shared<const Credential>(std::move(credential));
}

Result<OwnCredentials::CredentialPtr> OwnCredentials::saved_key(const AgentPreset& preset) {
  policy::LoginSource source = preset.agent.saved_key(machine_);
  const Result<credentials::SavedLogin> saved = credentials::read_login(source);
  if (!saved) return saved.error();
  if (!saved->is_signed_in()) return CredentialPtr();
  stand_in_for_key(preset, preset.variables.front().name);
  return from_file(name_for(preset, "key"), std::move(source), preset.variables.front().header);
}

Result<OwnCredentials::CredentialPtr> OwnCredentials::saved_login(const AgentPreset& preset) {
  const bool is_command = preset_of_program(program_) == &preset;
  const std::string_view program = is_command ? program_ : preset.agent.program;
  policy::LoginSource source{preset.agent.login, preset.agent.login_path(machine_),
                             program.find('/') == std::string::npos ? machine_.find_program(program) : program_};
  const Result<credentials::SavedLogin> saved = credentials::read_login(source);
  if (!saved) return saved.error();
  if (!saved->is_signed_in()) return CredentialPtr();
  files_.placeholders.try_emplace(
      source.path, to_json(credentials::format_of(source)->placeholder_for(saved->file, system_clock().wall_time())));
  return from_file(name_for(preset, "login"), std::move(source), {});
}

OwnCredentials::CredentialPtr OwnCredentials::from_file(std::string name, policy::LoginSource source,
                                                        std::string_view header) {
  Credential credential = credential_named(std::move(name), header);
  credential.minted = saved_.emplace_back(
      std::make_shared<policy::SourceSettings>(policy::SourceSettings{.kind = std::move(source), .name = "login"}));
  return std::make_shared<const Credential>(std::move(credential));
}

void OwnCredentials::stand_in_for_key(const AgentPreset& preset, std::string_view variable) {
  const auto used = std::ranges::find(preset.variables, variable, &KeyVariable::name);
  variables_.emplace_back(used->name, policy::credential_placeholder);
  // The client may read only the first. One for another header would change how it asks.
  if (const KeyVariable& first = preset.variables.front(); first.header == used->header) {
    variables_.emplace_back(first.name, policy::credential_placeholder);
  }
  // Codex's terminal interface reads no variable.
  if (preset.agent.login != Format::codex || !preset.is_agents_own) return;
  files_.placeholders.try_emplace(
      preset.agent.login_path(machine_),
      to_json({{"auth_mode", "apikey"}, {"OPENAI_API_KEY", policy::credential_placeholder}}));
}

void OwnCredentials::adapt_to(const sandbox::View& view) {
  is_settled_ = true;
  for (const auto& settings : saved_) {
    auto& source = std::get<policy::LoginSource>(settings->kind);
    source.writes_in_place = view.enclosing(real_path(source.path)).second.is_live();
  }
}

}  // namespace penstock::cli
