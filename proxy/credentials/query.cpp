#include "proxy/credentials/query.hpp"

#include <algorithm>
#include <utility>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"

namespace penstock::credentials {
namespace {

bool is_named(std::string_view parameter, std::string_view name) {
  std::string spelling(take_until(parameter, '='));
  if (percent_decode(spelling) == name) return true;
  std::ranges::replace(spelling, '+', ' ');  // As a form decoder reads it.
  return percent_decode(spelling) == name;
}

}  // namespace

std::string with_query_parameter(std::string_view target, std::string_view name, std::string_view encoded_value) {
  std::string_view query = target;
  std::string result(take_until(query, '?'));
  result += '?';
  while (!query.empty()) {
    const std::string_view parameter = take_until(query, '&');
    if (!is_named(parameter, name)) result.append(parameter) += '&';
  }
  result.append(percent_encode(name)).append("=").append(encoded_value);
  return result;
}

void remove_query_auth(std::string& target, const Host& host) {
  if (host.text() != "generativelanguage.googleapis.com" && host.text() != "cloudcode-pa.googleapis.com") return;
  constexpr std::string_view names[] = {"key", "$key", "access_token", "oauth_token", "bearer_token", "$httpHeaders"};
  std::string_view query = target;
  std::string kept(take_until(query, '?'));
  for (char separator = '?'; !query.empty();) {
    const std::string_view parameter = take_until(query, '&');
    if (std::ranges::any_of(names, [&](std::string_view name) { return is_named(parameter, name); })) continue;
    kept.append(1, std::exchange(separator, '&')).append(parameter);
  }
  target = std::move(kept);
}

}  // namespace penstock::credentials
