#pragma once

#include "policy/rules/policy.hpp"
#include "proxy/admin/service/service.hpp"
#include "proxy/admin/service/unix_socket.hpp"

namespace penstock::server {

/// The admin API's socket and service. It must outlive the worker that serves it.
class Admin {
 public:
  /// Binds, reads the token and makes it a known secret.
  static Result<std::unique_ptr<Admin>> open(const policy::Admin& settings, std::vector<Route> routes,
                                             redaction::KnownSecrets& secrets);

  net::Task<> serve() { return service_.serve(unix_ ? unix_->descriptor() : tcp_.get()); }
  /// With the real port. Unset for a Unix socket.
  std::optional<Endpoint> endpoint() const;

 private:
  explicit Admin(Service service) : service_(std::move(service)) {}

  Service service_;
  std::unique_ptr<UnixListener> unix_;
  Descriptor tcp_;
};

/// Unset if the API needs none.
Result<std::optional<Secret>> read_admin_token(const policy::Admin& settings);

}  // namespace penstock::server
