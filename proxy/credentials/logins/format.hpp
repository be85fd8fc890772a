#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policy/base/json.hpp"
#include "policy/base/secret.hpp"
#include "policy/rules/credentials/credential_sources.hpp"
#include "proxy/credentials/logins/lock.hpp"
#include "proxy/upstream/http_client.hpp"

namespace penstock::credentials {

struct Tokens {
  Secret access;
  Secret refresh{""};   // Empty if there is none.
  Secret identity{""};  // Likewise.
  std::optional<WallTime> expires;
};

/// How one agent keeps its login in a JSON file, and renews it.
class LoginFormat {
 public:
  virtual ~LoginFormat() = default;

  /// The access token is empty if nobody is signed in.
  virtual Tokens tokens_in(const boost::json::object& file) const = 0;
  /// A file that the agent takes for this login. It has no token, and never expires.
  virtual boost::json::object placeholder_for(const boost::json::object& file, WallTime now) const = 0;
  /// In the order in which the agent takes them.
  virtual std::vector<LockName> locks(const std::string& directory) const = 0;
  virtual Result<upstream::HttpRequest> refresh_request(const policy::LoginSource& settings,
                                                        const boost::json::object& file) const = 0;
  /// The file holds a login. What `fresh` lacks stays as it is.
  virtual void store(boost::json::object& file, const Tokens& fresh, WallTime now) const = 0;
};

const LoginFormat& claude_code_format();
const LoginFormat& codex_format();
const LoginFormat& gemini_cli_format();

// For the formats.

/// The placeholders' expiry, in seconds since 1970: the year 2100.
inline constexpr std::int64_t far_future = 4'102'444'800;

/// Empty unless the member is a string.
Secret secret_member(const boost::json::object& object, std::string_view name);
/// Does nothing if the secret is empty.
void set_secret(boost::json::object& object, std::string_view name, const Secret& secret);
/// Empty unless the member is an object.
const boost::json::object& section(const boost::json::object& object, std::string_view name);
boost::json::object only(const boost::json::object& object, std::initializer_list<std::string_view> names);

/// From a member that counts `unit`s since 1970.
std::optional<WallTime> time_member(const boost::json::object& object, std::string_view name,
                                    std::chrono::milliseconds unit);
std::int64_t milliseconds_of(WallTime time);

upstream::HttpRequest json_refresh_request(std::string url, std::string_view client_id, const Secret& token);

}  // namespace penstock::credentials
