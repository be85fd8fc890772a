#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proxy/firewall/text.hpp"

namespace penstock::firewall {

/// What a gateway's interfaces leave to be done or said, beyond its rules.
struct Survey {
  Lines open_ports;  // Bridge ports that are not isolated from each other.
  Lines warnings;
};

/// Judges the output of `ip -oneline -details link` and `ip -oneline address`. It is an error if the rules would not
/// see an interface's packets, or if the policy tells apart by address clients that can take each other's.
Result<Survey> survey_links(const policy::Policy& policy, const std::vector<std::string>& interfaces,
                            std::string_view links, std::string_view addresses);

}  // namespace penstock::firewall
