#include "proxy/firewall/firewall.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "policy/base/error.hpp"
#include "policy/base/text.hpp"
#include "proxy/os/process.hpp"

namespace penstock::firewall {
namespace {

/// Empty if there is none. Relative entries of $PATH are skipped, because this runs as root.
std::string find_program(std::string_view name) {
  const char* inherited = std::getenv("PATH");
  const std::string directories = fmt::format("{}:/usr/sbin:/sbin", inherited != nullptr ? inherited : "");
  for (std::string_view rest = directories; !rest.empty();) {
    const std::string_view directory = take_until(rest, ':');
    std::string path = fmt::format("{}/{}", directory, name);
    if (directory.starts_with('/') && ::access(path.c_str(), X_OK) == 0) return path;
  }
  return {};
}

/// Whether $PATH, /usr/sbin or /sbin has the program.
bool is_installed(std::string_view program) { return !find_program(program).empty(); }

/// Runs the program of that name from those directories, and returns its stdout.
Result<std::string> run_program(std::vector<std::string> command, std::string_view input = {}) {
  const std::string name = std::exchange(command.front(), find_program(command.front()));
  if (command.front().empty())
    return Error{Reason::bad_configuration, fmt::format("cannot find the program {}; install it", name)};
  Result<std::string> output = Process::run(std::move(command), {.input = input});
  if (output) return output;
  Error error = output.error();
  for (const char* refusal : {"not permitted", "Permission denied"}) {
    if (error.message.find(refusal) == std::string::npos) continue;
    error.message += " (it needs root, or CAP_NET_ADMIN)";
    break;
  }
  return error;
}

constexpr std::array families{Family::v4, Family::v6};

Result<std::string> save_iptables(Family family) {
  return run_program({family == Family::v4 ? "iptables-save" : "ip6tables-save"});
}

Script restore_iptables(const Ruleset& ruleset, Family family, std::string_view saved) {
  return {{family == Family::v4 ? "iptables-restore" : "ip6tables-restore", "--wait", "--noflush"},
          iptables_script(ruleset, family, saved)};
}

Status load(const std::vector<Script>& scripts) {
  for (const Script& script : scripts) {
    if (auto ran = run_program(script.command, script.text); !ran) return ran.error();
  }
  return {};
}

Status install_iptables(const Ruleset& ruleset) {
  std::vector<Script> scripts;
  for (const Family family : families) {
    const auto saved = save_iptables(family);
    if (!saved) return saved.error();
    scripts.push_back(restore_iptables(ruleset, family, *saved));
  }
  // The two families cannot share a transaction, so neither is touched unless both parse.
  std::vector<Script> trials = scripts;
  for (Script& trial : trials) trial.command.emplace_back("--test");
  if (auto tried = load(trials); !tried) return tried;
  return load(scripts);
}

Result<std::string> list_nftables() {
  const auto tables = run_program({"nft", "list", "tables"});
  if (!tables) return tables.error();
  if (std::ranges::count(lines_of(*tables), nftables_table) == 0) return std::string();
  return run_program({"nft", "--numeric-priority", "list " + std::string(nftables_table)});
}

}  // namespace

Backend default_backend() {
  return !is_installed("nft") && is_installed("iptables-restore") ? Backend::iptables : Backend::nftables;
}

std::vector<Script> scripts_for(Backend backend, const Ruleset& ruleset) {
  if (backend == Backend::nftables) return {{{"nft", "-f", "-"}, nftables_script(ruleset)}};
  return {restore_iptables(ruleset, Family::v4, ""), restore_iptables(ruleset, Family::v6, "")};
}

Status install(Backend backend, const Ruleset& ruleset) {
  return backend == Backend::nftables ? load(scripts_for(backend, ruleset)) : install_iptables(ruleset);
}

Result<Lines> differences(Backend backend, const Ruleset& ruleset) {
  if (backend == Backend::nftables) {
    const auto listing = list_nftables();
    if (!listing) return listing.error();
    return nftables_differences(ruleset, *listing);
  }
  Lines report;
  for (const Family family : families) {
    const auto saved = save_iptables(family);
    if (!saved) return saved.error();
    const Lines found = iptables_differences(ruleset, family, *saved);
    report.insert(report.end(), found.begin(), found.end());
  }
  return report;
}

Result<Survey> survey(const policy::Policy& policy, const std::vector<std::string>& interfaces) {
  if (interfaces.empty()) return Survey{};
  const auto links = run_program({"ip", "-oneline", "-details", "link"});
  if (!links) return links.error();
  const auto addresses = run_program({"ip", "-oneline", "address"});
  if (!addresses) return addresses.error();
  return survey_links(policy, interfaces, *links, *addresses);
}

Status isolate(const Lines& ports) {
  for (const std::string& port : ports) {
    const auto ran = run_program({"ip", "link", "set", "dev", port, "type", "bridge_slave", "isolated", "on"});
    if (!ran) return ran.error();
  }
  return {};
}

}  // namespace penstock::firewall
