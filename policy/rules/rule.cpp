#include "policy/rules/rule.hpp"

#include <algorithm>

#include "policy/rules/schedule.hpp"

namespace penstock::policy {

std::string_view name_of(Mode mode) {
  if (mode == Mode::inspect) return "inspect";
  return mode == Mode::passthrough ? "passthrough" : "tcp";
}

bool Rule::has_port(std::uint16_t port) const { return ports.empty() || std::ranges::find(ports, port) != ports.end(); }

std::string Rule::describe() const {
  std::string text;
  for (const std::string& method : methods.names()) text += method + ',';
  if (!text.empty()) text.back() = ' ';

  const bool bracketed = !ports.empty() && host.network() && !host.network()->network().is_v4();
  text += bracketed ? '[' + host.to_string() + ']' : host.to_string();
  char separator = ':';
  for (const std::uint16_t port : ports) {
    text += separator + std::to_string(port);
    separator = ',';
  }
  for (const PathPattern& path : paths) text += ' ' + path.text();
  if (when) text += " when " + when->text();
  return protocol ? text + protocol->describe() : text;
}

}  // namespace penstock::policy
