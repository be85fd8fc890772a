#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proxy/firewall/rules.hpp"

// A ruleset as each back end's input. Rules are spelt as the tools list them, so that a listing can be compared line by
// line. An empty ruleset gives the input that removes ours.
namespace penstock::firewall {

using Lines = std::vector<std::string>;

constexpr std::string_view nftables_table = "table inet penstock";

/// One transaction for `nft -f`.
std::string nftables_script(const Ruleset& ruleset);

/// What sets the output of `nft list table`, empty if there is no table, apart from the ruleset.
Lines nftables_differences(const Ruleset& ruleset, std::string_view listing);

/// For `iptables-restore --noflush`. It replaces whatever is ours in `saved`, the output of `iptables-save`.
std::string iptables_script(const Ruleset& ruleset, Family family, std::string_view saved);

Lines iptables_differences(const Ruleset& ruleset, Family family, std::string_view saved);

/// Trimmed, and without the empty ones.
Lines lines_of(std::string_view text);

/// The lines that are missing or unexpected; failing those, the first that is out of order.
Lines compare(const Lines& expected, const Lines& found);

std::string_view name_of(Protocol protocol);

}  // namespace penstock::firewall
