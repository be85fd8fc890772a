#include "proxy/firewall/links.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "proxy/firewall/rules.hpp"

namespace penstock::firewall {
namespace {

struct Interface {
  std::string name;
  std::string master;
  bool is_bridge = false;
  bool is_isolated = false;
};

std::string_view word_after(std::string_view line, std::string_view marker) {
  const std::size_t at = line.find(marker);
  if (at == std::string_view::npos) return {};
  line.remove_prefix(at + marker.size());
  return take_until(line, ' ');
}

std::vector<Interface> parse_links(std::string_view text) {
  std::vector<Interface> links;
  for (const std::string& line : lines_of(text)) {
    const std::string_view name = word_after(line, ": ");
    links.push_back({std::string(name.substr(0, name.find_first_of("@:"))), std::string(word_after(line, " master ")),
                     word_after(line, " bridge ") == "forward_delay", word_after(line, " isolated ") == "on"});
  }
  return links;
}

bool covers(std::string_view interface, std::string_view name) {
  return interface.ends_with('*') ? name.starts_with(interface.substr(0, interface.size() - 1)) : name == interface;
}

/// Every range that decides which tool a client is.
std::vector<Cidr> telling_ranges(const policy::Policy& policy) {
  std::vector<Cidr> ranges;
  for (const policy::Listener& listener : gateway_listeners(policy)) {
    if (listener.tool) ranges.insert(ranges.end(), listener.from.begin(), listener.from.end());
  }
  for (const policy::Tool& tool : policy.tools) {
    for (const auto& match : tool.matches) ranges.insert(ranges.end(), match.sources.begin(), match.sources.end());
  }
  return ranges;
}

/// True if the range is a part, but not all, of the subnet of an address such as "10.0.0.1/24".
bool splits(const Cidr& range, std::string_view subnet) {
  const auto address = IpAddress::parse(take_until(subnet, '/'));
  const auto length = parse_unsigned(subnet);
  if (!address || !length || address->is_v4() != range.network().is_v4()) return false;
  if (static_cast<std::uint64_t>(range.prefix_length()) <= *length) return false;
  for (std::size_t bit = 0; bit < *length; ++bit) {
    if (((address->bytes()[bit / 8] ^ range.network().bytes()[bit / 8]) & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

Status check_bridge(const policy::Policy& policy, const std::string& bridge, std::string_view addresses) {
  Lines subnets;
  for (const std::string& line : lines_of(addresses)) {
    if (word_after(line, ": ") != bridge) continue;
    for (const char* family : {" inet ", " inet6 "}) subnets.emplace_back(word_after(line, family));
  }
  for (const Cidr& range : telling_ranges(policy)) {
    if (std::ranges::none_of(subnets, [&](const std::string& subnet) { return splits(range, subnet); })) continue;
    return Error{Reason::bad_configuration,
                 fmt::format("the policy picks a tool by {}, but any sandbox on the bridge {} can take such an "
                             "address; give each tool a bridge of its own, or each sandbox a routed interface",
                             range.to_string(), bridge)};
  }
  return {};
}

}  // namespace

Result<Survey> survey_links(const policy::Policy& policy, const std::vector<std::string>& interfaces,
                            std::string_view links, std::string_view addresses) {
  const std::vector<Interface> all = parse_links(links);
  Survey survey;
  for (const std::string& interface : interfaces) {
    if (std::ranges::none_of(all, [&](const Interface& link) { return covers(interface, link.name); })) {
      survey.warnings.push_back(fmt::format("there is no interface {} yet; the rules hold once there is", interface));
    }
  }
  for (const Interface& link : all) {
    if (std::ranges::none_of(interfaces, [&](const std::string& each) { return covers(each, link.name); })) continue;
    if (!link.master.empty()) {
      return Error{Reason::bad_configuration,
                   fmt::format("{0} is a port of {1}, so rules on it would see nothing; use --interface {1}", link.name,
                               link.master)};
    }
    if (!link.is_bridge) continue;
    if (auto checked = check_bridge(policy, link.name, addresses); !checked) return checked.error();
    survey.warnings.push_back(
        fmt::format("sandboxes on the bridge {} can take each other's addresses, and a port added later can reach the "
                    "others until the next `apply`; a routed interface for each has neither fault",
                    link.name));
    for (const Interface& port : all) {
      if (port.master == link.name && !port.is_isolated) survey.open_ports.push_back(port.name);
    }
  }
  return survey;
}

}  // namespace penstock::firewall
