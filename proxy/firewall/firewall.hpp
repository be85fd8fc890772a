#pragma once

#include <string>
#include <vector>

#include "proxy/firewall/links.hpp"
#include "proxy/firewall/text.hpp"

// Puts rules into the caller's network namespace, and reads them back, through the back ends' own programs.
namespace penstock::firewall {

enum class Backend { nftables, iptables };

/// nftables, unless only iptables is installed.
Backend default_backend();

/// The input of one program.
struct Script {
  std::vector<std::string> command;
  std::string text;
};

/// What `install` would load where nothing is ours yet. Runs nothing.
std::vector<Script> scripts_for(Backend backend, const Ruleset& ruleset);

/// Replaces our rules, and only ours. An empty ruleset removes them.
Status install(Backend backend, const Ruleset& ruleset);

/// Empty if the kernel has exactly these rules of ours.
Result<Lines> differences(Backend backend, const Ruleset& ruleset);

/// `survey_links` on the interfaces as they are now.
Result<Survey> survey(const policy::Policy& policy, const std::vector<std::string>& interfaces);

/// Stops bridge ports from exchanging any frame with each other.
Status isolate(const Lines& ports);

}  // namespace penstock::firewall
