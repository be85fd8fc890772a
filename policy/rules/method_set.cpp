#include "policy/rules/method_set.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"

namespace penstock::policy {

const std::vector<std::string_view> known_methods{
    "GET",      "HEAD",    "POST",     "PUT",        "PATCH",      "DELETE", "OPTIONS", "TRACE",
    "QUERY",    "PURGE",   "PROPFIND", "PROPPATCH",  "MKCOL",      "COPY",   "MOVE",    "LOCK",
    "UNLOCK",   "REPORT",  "SEARCH",   "MKCALENDAR", "MKACTIVITY", "MERGE",  "ACL",     "LIST",
    "CHECKOUT", "CHECKIN", "LINK",     "UNLINK",     "BIND",       "UNBIND", "REBIND",  websocket_method};

namespace {

/// Why a rule cannot list this upper-case name; empty if it can. A deny rule that named one would deny nothing.
std::string_view objection_to(std::string_view name) {
  if (!is_token(name)) return "write one method at a time, as in [GET, POST]";
  if (name == "*" || name == "ANY" || name == "ALL") return "to mean every method, leave the methods out";
  if (name == "CONNECT") return "rules apply to the requests inside a tunnel, so list their methods";
  return {};
}

}  // namespace

Result<MethodSet> MethodSet::parse(const std::vector<std::string>& methods) {
  if (methods.empty()) {
    return Error{Reason::bad_configuration, "`methods` is empty: list some, or leave it out to mean every method"};
  }
  MethodSet set;
  for (const std::string& method : methods) {
    std::string name = upper_case(method);
    if (const auto objection = objection_to(name); !objection.empty()) {
      return Error{Reason::bad_configuration,
                   fmt::format("'{}' cannot be a rule's method: {}", printable(method), objection)};
    }
    if (std::ranges::find(set.names_, name) == set.names_.end()) set.names_.push_back(std::move(name));
  }
  return set;
}

bool MethodSet::is_read_only() const {
  return !is_all() && std::ranges::all_of(names_, [](std::string_view name) {
    return name == "GET" || name == "HEAD" || name == "OPTIONS";
  });
}

bool MethodSet::contains(std::string_view method) const {
  return is_all() || std::ranges::any_of(names_, [&](std::string_view name) {
           return name == method || (name == "GET" && method == "HEAD");
         });
}

bool MethodSet::contains_in_any_case(std::string_view method) const {
  return is_all() || std::ranges::any_of(names_, [&](std::string_view name) {
           return equals_ignoring_case(name, method) || (name == "GET" && equals_ignoring_case(method, "HEAD"));
         });
}

bool MethodSet::covers(const MethodSet& other) const {
  if (other.is_all()) return is_all();
  return std::ranges::all_of(other.names_, [&](std::string_view name) { return contains(name); });
}

}  // namespace penstock::policy
