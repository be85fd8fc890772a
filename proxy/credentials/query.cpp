#include "proxy/credentials/query.hpp"

#include <algorithm>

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

}  // namespace penstock::credentials
