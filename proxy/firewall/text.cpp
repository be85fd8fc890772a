#include "proxy/firewall/text.hpp"

#include <algorithm>
#include <set>

#include "policy/base/text.hpp"

namespace penstock::firewall {
namespace {

void report_surplus(const Lines& lines, const Lines& others, const std::string& label, Lines& report) {
  std::multiset<std::string> unmatched(others.begin(), others.end());
  for (const std::string& line : lines) {
    if (!unmatched.extract(line)) report.push_back(label + printable(line));
  }
}

}  // namespace

Lines lines_of(std::string_view text) {
  Lines lines;
  while (!text.empty()) {
    if (const std::string_view line = trim(take_until(text, '\n')); !line.empty()) lines.emplace_back(line);
  }
  return lines;
}

Lines compare(const Lines& expected, const Lines& found) {
  Lines report;
  report_surplus(expected, found, "missing: ", report);
  report_surplus(found, expected, "unexpected: ", report);
  if (report.empty() && expected != found) {
    report.push_back("out of order: " + *std::ranges::mismatch(expected, found).in2);
  }
  return report;
}

std::string_view name_of(Protocol protocol) {
  if (protocol == Protocol::icmp6) return "ipv6-icmp";
  return protocol == Protocol::tcp ? "tcp" : "udp";
}

}  // namespace penstock::firewall
