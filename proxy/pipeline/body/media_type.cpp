#include "proxy/pipeline/body/media_type.hpp"

#include <algorithm>

#include "policy/protocols/unreadable.hpp"

namespace penstock::pipeline {
namespace {

using protocols::unreadable;

bool is_utf8_or_nothing(std::string_view parameters) {
  const std::string lower = lower_case(trim(parameters));
  return lower.empty() || lower == "charset=utf-8" || lower == "charset=\"utf-8\"" || lower == "charset=utf8";
}

/// CGI and its heirs make no difference between - and _ in a field's name.
bool is_named(http::Field field, std::string_view name) {
  return std::ranges::equal(field.name, name, [](char a, char b) { return (a == '_' ? '-' : to_lower(a)) == b; });
}

}  // namespace

std::string media_type_of(const http::Head& head) {
  std::string_view value = head.fields.find("Content-Type").value_or("");
  return lower_case(trim(take_until(value, ';')));
}

Result<std::string> sure_media_type_of(const http::RequestHead& request) {
  int types = 0;
  for (const http::Field field : request.fields) {
    if (is_named(field, "content-type")) {
      std::string_view parameters = field.value;
      take_until(parameters, ';');
      if (++types > 1) return unreadable("Content-Type is repeated");
      if (!is_utf8_or_nothing(parameters)) return unreadable("Content-Type has a parameter other than charset=utf-8");
    }
    // Raw deflate and br start with no magic number, so a server that ignores the field could find JSON in them.
    if (is_named(field, "content-encoding") && !equals_ignoring_case(field.value, "gzip") &&
        !equals_ignoring_case(field.value, "identity")) {
      return unreadable("the body has a Content-Encoding other than gzip");
    }
  }
  return media_type_of(request);
}

}  // namespace penstock::pipeline
