#include "proxy/admin/admin.hpp"

#include "proxy/credentials/secret_reader.hpp"
#include "proxy/net/socket.hpp"

namespace penstock::server {

Result<std::optional<Secret>> read_admin_token(const policy::Admin& settings) {
  if (!settings.token) return std::optional<Secret>();
  Result<Secret> token = credentials::read_secret(*settings.token);
  if (!token) return Error{Reason::bad_configuration, "server.admin.token: " + token.error().message};
  return std::optional(std::move(*token));
}

Result<std::unique_ptr<Admin>> Admin::open(const policy::Admin& settings, std::vector<Route> routes,
                                           redaction::KnownSecrets& secrets, Descriptor inherited) {
  Result<std::optional<Secret>> token = read_admin_token(settings);
  if (!token) return token.error();
  if (*token) {
    if (const Status known = secrets.add("server.admin.token", **token); !known) return known.error();
  }
  std::unique_ptr<Admin> admin(new Admin(Service(std::move(routes), std::move(*token), secrets)));
  if (inherited && settings.address) {
    admin->tcp_ = std::move(inherited);
  } else if (inherited) {
    admin->unix_ = UnixListener::adopt(std::move(inherited), settings.socket);
  } else if (settings.address) {
    Result<Descriptor> tcp = net::listen_on(*settings.address);
    if (!tcp) return tcp.error();
    admin->tcp_ = std::move(*tcp);
  } else {
    Result<std::unique_ptr<UnixListener>> listener = UnixListener::open(settings.socket);
    if (!listener) return listener.error();
    admin->unix_ = std::move(*listener);
  }
  return admin;
}

std::optional<Endpoint> Admin::endpoint() const {
  return tcp_ ? std::optional(net::local_endpoint(tcp_.get())) : std::nullopt;
}

}  // namespace penstock::server
