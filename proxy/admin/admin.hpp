#pragma once

#include "policy/rules/policy.hpp"
#include "proxy/admin/service/service.hpp"
#include "proxy/admin/service/unix_socket.hpp"

namespace penstock::server {

/// The admin API's socket and service. It must outlive the worker that serves it.
class Admin {
 public:
  /// Binds unless it is given a listening socket, reads the token and makes it a known secret.
  static Result<std::unique_ptr<Admin>> open(const policy::Admin& settings, std::vector<Route> routes,
                                             redaction::KnownSecrets& secrets, Descriptor inherited = {});

  net::Task<> serve(Gate& gate) { return service_.serve(descriptor(), &gate); }
  int descriptor() const { return unix_ ? unix_->descriptor() : tcp_.get(); }
  bool is_idle() const { return service_.is_idle(); }
  /// Whether destroying it removes a Unix socket's file. For an inherited socket that starts false.
  void set_owns_file(bool owns) {
    if (unix_) unix_->set_owns_file(owns);
  }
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
