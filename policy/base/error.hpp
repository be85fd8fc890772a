#pragma once

#include <string>
#include <string_view>

#include <boost/system/result.hpp>

namespace penstock {

/// Why something was refused or failed. The names are public: clients and audit records carry them.
enum class Reason {
  bad_request,
  unknown_tool,
  host_not_allowed,
  port_not_allowed,
  method_not_allowed,
  path_not_allowed,
  time_not_allowed,
  denied_by_rule,
  address_not_allowed,
  operation_not_allowed,
  secret_in_request,
  unscannable_body,
  approval_denied,
  approval_timeout,
  grant_revoked,
  grant_expired,
  grant_frozen,
  proxy_auth_required,
  too_large,
  host_mismatch,
  rate_limited,
  budget_exhausted,
  dns_failed,
  connect_failed,
  upstream_tls_failed,
  upstream_failed,
  credential_unavailable,
  secret_in_response,
  audit_unavailable,
  store_unavailable,
  overloaded,
  upstream_timeout,
  // Only in records: there is no client left to tell.
  client_closed,
  client_timeout,
  client_tls_failed,
  proxy_stopped,
  // Only for the operator.
  bad_configuration,
};

std::string_view code_of(Reason reason);

/// The HTTP status that refuses for this reason.
int status_of(Reason reason);

/// False for the reasons that appear only in records.
constexpr bool can_be_told(Reason reason) { return reason < Reason::client_closed; }

struct Error {
  Reason reason;
  std::string message;  // Names the cause, in lower case and with no full stop.
  int status = 0;       // Set where the reason has several statuses, as too_large does.
  int retry_after = 0;  // Seconds, where waiting will help.
};

/// Newer Boost calls this when a failed Result is dereferenced, which is a bug. It aborts.
[[noreturn]] void throw_exception_from_error(const Error& error, const boost::source_location& where);

template <class T>
using Result = boost::system::result<T, Error>;

using Status = Result<void>;

}  // namespace penstock
