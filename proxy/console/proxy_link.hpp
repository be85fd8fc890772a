#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policy/base/json.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/net/task.hpp"

namespace penstock::console {

/// A member of an item in one of the lists below. Empty if it is absent.
std::string_view text_in(const boost::json::value& object, std::string_view name);

/// A live proxy's admin API, through which the other replicas of its fleet are reached too, and what they last said.
/// Those who read that never wait for a proxy.
class ProxyLink {
 public:
  struct Request {
    std::string_view method;
    std::string path;
    std::string body;
    std::string instance;  // Of the replica that is to answer. Empty: the proxy itself.
  };

  explicit ProxyLink(policy::Admin api) : api_(std::move(api)) {}

  net::Task<Result<std::string>> call(std::string_view method, std::string path, std::string body = {}) const;
  net::Task<Result<std::string>> call(const Request& request) const;

  /// These two fetch `waiting` and the proxy's own rules; and `grants` and the `limits` of these grants or tools.
  net::Task<> refresh_inbox();
  net::Task<> refresh_sandboxes(std::vector<std::string> ids);
  /// These two are only for a `serve`.
  net::Task<> refresh_replicas();
  net::Task<> refresh_rules_elsewhere();

  bool answers() const { return has_answered_ && error.empty(); }
  /// The instance ids of the other replicas.
  std::vector<std::string> others() const;
  std::string name_of(std::string_view instance) const;
  /// Those that were added on any replica, each once.
  boost::json::array rules() const;
  /// What removes one of those from every replica that has it.
  std::vector<Request> removals_of(std::string_view id) const;

  std::string error;  // Of the last attempt.
  boost::json::array waiting;
  boost::json::array replicas;
  bool lacks_its_store = false;
  std::optional<std::map<std::string, boost::json::object, std::less<>>> grants;  // By id.
  std::map<std::string, boost::json::array> limits;

 private:
  /// The reply to a GET, in which the member of this name is a list of objects.
  net::Task<Result<boost::json::object>> get(std::string path, std::string_view name, std::string instance = {}) const;
  /// Only that list.
  net::Task<Result<boost::json::array>> list(std::string path, std::string_view name, std::string instance = {}) const;
  net::Task<> refresh_rules_of(std::string instance);

  policy::Admin api_;
  bool has_answered_ = false;
  std::map<std::string, boost::json::array> rules_;  // By instance, so the proxy's own come first.
};

}  // namespace penstock::console
