#include "policy/base/error.hpp"

#include <cstdlib>
namespace penstock {
namespace {

struct Description {
  std::string_view code;
  int status;
};

// A switch with no default, so that the compiler notices a reason that is missing.
constexpr Description describe(Reason reason) {
  switch (reason) {
    case Reason::bad_request:
      return {"bad_request", 400};
    case Reason::unknown_tool:
      return {"unknown_tool", 403};
    case Reason::host_not_allowed:
      return {"host_not_allowed", 403};
    case Reason::port_not_allowed:
      return {"port_not_allowed", 403};
    case Reason::method_not_allowed:
      return {"method_not_allowed", 403};
    case Reason::path_not_allowed:
      return {"path_not_allowed", 403};
    case Reason::time_not_allowed:
      return {"time_not_allowed", 403};
    case Reason::denied_by_rule:
      return {"denied_by_rule", 403};
    case Reason::address_not_allowed:
      return {"address_not_allowed", 403};
    case Reason::operation_not_allowed:
      return {"operation_not_allowed", 403};
    case Reason::secret_in_request:
      return {"secret_in_request", 403};
    case Reason::unscannable_body:
      return {"unscannable_body", 403};
    case Reason::approval_denied:
      return {"approval_denied", 403};
    case Reason::approval_timeout:
      return {"approval_timeout", 403};
    case Reason::proxy_auth_required:
      return {"proxy_auth_required", 407};
    case Reason::too_large:
      return {"too_large", 413};
    case Reason::host_mismatch:
      return {"host_mismatch", 421};
    case Reason::rate_limited:
      return {"rate_limited", 429};
    case Reason::budget_exhausted:
      return {"budget_exhausted", 429};
    case Reason::dns_failed:
      return {"dns_failed", 502};
    case Reason::connect_failed:
      return {"connect_failed", 502};
    case Reason::upstream_tls_failed:
      return {"upstream_tls_failed", 502};
    case Reason::upstream_failed:
      return {"upstream_failed", 502};
    case Reason::credential_unavailable:
      return {"credential_unavailable", 502};
    case Reason::secret_in_response:
      return {"secret_in_response", 502};
    case Reason::audit_unavailable:
      return {"audit_unavailable", 503};
    case Reason::store_unavailable:
      return {"store_unavailable", 503};
    case Reason::overloaded:
      return {"overloaded", 503};
    case Reason::upstream_timeout:
      return {"upstream_timeout", 504};
    case Reason::client_closed:
      return {"client_closed", 400};
    case Reason::client_timeout:
      return {"client_timeout", 408};
    case Reason::client_tls_failed:
      return {"client_tls_failed", 400};
    case Reason::proxy_stopped:
      return {"proxy_stopped", 503};
    case Reason::grant_revoked:
      return {"grant_revoked", 403};
    case Reason::grant_expired:
      return {"grant_expired", 403};
    case Reason::grant_frozen:
      return {"grant_frozen", 403};
    case Reason::bad_configuration:
      break;
  }
  return {"bad_configuration", 500};
}

}  // namespace

std::string_view code_of(Reason reason) { return describe(reason).code; }

int status_of(Reason reason) { return describe(reason).status; }

void throw_exception_from_error(const Error& /*error*/, const boost::source_location& /*where*/) { std::abort(); }

}  // namespace penstock
