#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "proxy/admin/service/service.hpp"

namespace penstock::server {

/// A request's JSON object of strings, numbers and booleans.
class Terms {
 public:
  struct Key {
    std::string_view name;
    boost::json::kind kind = boost::json::kind::string;
  };

  /// Refuses a key that is unknown, repeated or of another kind. `example` goes into the error.
  static Result<Terms> parse(std::string_view body, std::initializer_list<Key> keys, std::string_view example);

  bool has(std::string_view key) const { return members_.contains(key); }
  /// Empty if it is absent.
  std::string text(std::string_view key) const { return std::string(string_member(members_, key).value_or("")); }
  bool flag(std::string_view key) const { return has(key) && members_.at(key).get_bool(); }
  /// Unset if it is absent or negative.
  std::optional<std::uint64_t> count(std::string_view key) const;

 private:
  explicit Terms(boost::json::object members) : members_(std::move(members)) {}

  boost::json::object members_;
};

inline Error bad_terms(std::string message) { return {Reason::bad_request, std::move(message)}; }
inline Error not_found(std::string message) { return {Reason::bad_request, std::move(message), 404}; }

/// Empty if /etc/passwd has none. Asking the name service could block the thread.
std::string user_name_of(std::uint32_t uid);

/// A record's `decided_by`: who made the call, and who they say they are.
std::string decider_json(const Call& call, std::string_view claimed_name);

}  // namespace penstock::server
