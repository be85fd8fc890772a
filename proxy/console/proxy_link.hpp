#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policy/base/json.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/net/task.hpp"

namespace penstock::console {

/// A live proxy's admin API, and what it last said. Those who read that never wait for the proxy.
class ProxyLink {
 public:
  explicit ProxyLink(policy::Admin api) : api_(std::move(api)) {}

  net::Task<Result<std::string>> call(std::string_view method, std::string path, std::string body = {}) const;

  /// These two fetch `waiting` and `rules`; and `grants` and the `limits` of these grants or tools.
  net::Task<> refresh_inbox();
  net::Task<> refresh_sandboxes(std::vector<std::string> ids);

  bool answers() const { return has_answered_ && error.empty(); }

  std::string error;  // Of the last attempt.
  boost::json::array waiting;
  boost::json::array rules;
  std::optional<std::map<std::string, boost::json::object, std::less<>>> grants;  // By id.
  std::map<std::string, boost::json::array> limits;

 private:
  /// The list of this name in the reply to a GET.
  net::Task<Result<boost::json::array>> list(std::string path, std::string_view name) const;

  policy::Admin api_;
  bool has_answered_ = false;
};

}  // namespace penstock::console
