#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "certs/trust.hpp"
#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/decide/identify.hpp"
#include "policy/load/load.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/git_remotes.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/cli/sandbox_variables.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/os/file.hpp"
#include "proxy/server/settings/ca_source.hpp"
#include "proxy/server/settings/last_good.hpp"

namespace penstock::cli {
namespace {

using policy::Listener;

/// The tool's own listener, else one that it shares; a proxy listener before a transparent one. Null if none serves it.
const Listener* choose_listener(const policy::Policy& policy, const policy::Tool& tool) {
  const Listener* best = nullptr;
  const auto rank = [](const Listener& each) {
    return std::pair(each.tool.has_value(), each.mode == Listener::Mode::proxy);
  };
  for (const Listener& listener : policy.server.listen) {
    if (!policy::leads_to(listener, tool)) continue;
    if (best == nullptr || rank(listener) > rank(*best)) best = &listener;
  }
  return best;
}

Endpoint address_to_dial(const Listener& listener) {
  Endpoint endpoint = listener.address;
  const std::string place = listener.location.to_string();
  if (endpoint.port == 0) warn(place + ": the port is chosen at start, so put the one that `serve` prints in the URLs");
  if (endpoint.address.is_unspecified()) {
    endpoint.address = *IpAddress::parse(endpoint.address.is_v4() ? "127.0.0.1" : "::1");
    warn(place + ": the listener has every address; for a sandbox on another network, replace loopback in the URLs");
  }
  return endpoint;
}

Result<ProxyAccess> find_access(const policy::Policy& policy, const policy::Tool& tool) {
  const Listener* listener = choose_listener(policy, tool);
  if (listener == nullptr) return Error{Reason::unknown_tool, policy::describe_unreachable(tool)};
  if (listener->mode != Listener::Mode::proxy) return ProxyAccess{};

  const std::string address = address_to_dial(*listener).to_string();
  const auto match = std::ranges::find_if(tool.matches, [](const auto& each) { return each.token.has_value(); });
  if (listener->tool || match == tool.matches.end()) return ProxyAccess{"http://" + address};
  const auto token = credentials::read_secret(*match->token);
  if (!token)
    return Error{token.error().reason, fmt::format("the token of '{}': {}", tool.name, token.error().message)};
  return ProxyAccess{
      fmt::format("http://{}:{}@{}", percent_encode(tool.name), percent_encode(token->reveal()), address), true};
}

/// Returns the path. Each operator's CA has a bundle of its own, so that two policies do not overwrite each other's.
Result<std::string> write_bundle(const policy::Policy& policy) {
  const auto pem = server::ca_for_clients(policy);
  if (!pem) return pem.error();
  const auto directory = state_directory();
  if (!directory) return directory.error();
  if (auto made = make_private_directory(*directory); !made) return made.error();

  const bool is_default = !policy.server.ca && policy.server.also_trusted.empty();
  const std::string suffix = !is_default ? fmt::format("-{:x}", std::hash<std::string>{}(*pem)) : "";
  std::string path = fmt::format("{}/bundle{}.pem", *directory, suffix);
  if (auto written = replace_file(path, certs::trust_bundle_pem(*pem), 0644); !written) {
    return written.error();
  }
  return path;
}

bool is_shell_name(std::string_view name) {
  const auto fits = [](char c) { return c == '_' || is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'z'); };
  return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, fits);
}

void print_exports(const Variables& variables) {
  for (const auto& [name, value] : variables) {
    if (!is_shell_name(name)) {
      warn(fmt::format("a shell cannot set the variable '{}'; --json has it", printable(name)));
      continue;
    }
    fmt::print("export {}={}\n", name, shell_quoted(value));
  }
}

void print_as_json(const Variables& variables) {
  boost::json::object json;
  for (const auto& [name, value] : variables) json[name] = value;
  print_json(json);
}

}  // namespace

Exit env(const Options& options) {
  const auto policy = server::load_with_last_good(options.policy);
  if (!policy) return fail(policy.error().message);
  const auto tool = policy->choose_tool(options.tool);
  if (!tool) return fail(tool.error().message);
  const auto access = find_access(*policy, **tool);
  if (!access) return fail(access.error().message);
  const auto bundle = write_bundle(*policy);
  if (!bundle) return fail(bundle.error().message);

  Variables variables = sandbox_variables(**tool, *access, *bundle);
  const auto is_for_git = [](const auto& variable) { return variable.first.starts_with("GIT_CONFIG_"); };
  policy::Environment for_git;
  std::ranges::copy_if(variables, std::inserter(for_git, for_git.end()), is_for_git);
  std::erase_if(variables, is_for_git);
  rewrite_ssh_remotes(for_git, {*tool, 1}, policy::this_machine().project);
  variables.insert(variables.end(), for_git.begin(), for_git.end());
  (options.json ? print_as_json : print_exports)(variables);
  return Exit::yes;
}

}  // namespace penstock::cli
