#include "policy/rules/url.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/rules/method_set.hpp"

namespace penstock::policy {
namespace {

constexpr auto npos = std::string_view::npos;

// The URL is not quoted: it may hold a password.
Error refuse(std::string_view why) { return {Reason::bad_request, fmt::format("bad URL: {}", why)}; }

}  // namespace

Result<Url> Url::parse(std::string_view text) {
  text = trim(text);
  text = text.substr(0, text.find_first_of("?#"));
  std::optional<bool> tls;
  bool websocket = false;
  if (const auto end = text.find("://"); end != npos && end < text.find('/')) {
    const std::string scheme = lower_case(text.substr(0, end));
    websocket = scheme == "ws" || scheme == "wss";
    if (!websocket && scheme != "http" && scheme != "https") return refuse("the scheme must be http, https, ws or wss");
    tls = scheme == "https" || scheme == "wss";
    text.remove_prefix(end + 3);
  }

  const auto slash = std::min(text.find('/'), text.size());
  std::string_view name = text.substr(0, slash);
  if (name.empty()) return refuse("it has no host; write it as https://example.com/path");
  if (name.find('@') != npos) return refuse("leave out the user name and password");

  std::uint16_t port = tls.value_or(true) ? 443 : 80;
  if (const auto colon = name.rfind(':'); colon != npos && !name.ends_with(']')) {
    if (!name.starts_with('[') && name.find(':') != colon) return refuse("put an IPv6 address in brackets");
    const auto number = parse_unsigned(name.substr(colon + 1));
    if (!number || *number == 0 || *number > 65535) return refuse("the port must be a number from 1 to 65535");
    port = static_cast<std::uint16_t>(*number);
    name = name.substr(0, colon);
  }
  auto host = Host::parse_typed(name);
  if (!host) return refuse(host.error().message);
  return Url{
      tls.value_or(port != 80), {*host, port}, slash == text.size() ? "/" : std::string(text.substr(slash)), websocket};
}

std::string_view Url::judged_method(std::string_view method) const {
  return websocket && method == "GET" ? websocket_method : method;
}

std::string Url::to_string() const {
  return fmt::format("{}{}://{}{}", websocket ? "ws" : "http", tls ? "s" : "",
                     authority.port == (tls ? 443 : 80) ? authority.host.bracketed() : authority.to_string(), path);
}

}  // namespace penstock::policy
