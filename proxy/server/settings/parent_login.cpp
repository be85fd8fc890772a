#include "proxy/server/settings/parent_login.hpp"

#include "policy/base/encoding.hpp"
#include "proxy/credentials/secret_reader.hpp"

namespace penstock::server {

Result<upstream::Parent> load_parent(const policy::ParentProxy& settings, redaction::KnownSecrets& known) {
  if (!settings.auth) return upstream::Parent{settings, std::nullopt};
  const std::string name = "upstream.proxy.auth";
  const auto unusable = [&](const std::string& why) { return Error{Reason::bad_configuration, name + ": " + why}; };
  const Result<Secret> login = credentials::read_secret(*settings.auth);
  if (!login) return unusable(login.error().message);
  const std::size_t colon = login->reveal().find(':');
  if (colon == std::string_view::npos)
    return unusable(credentials::describe(*settings.auth) + " must hold USER:PASSWORD");

  const Secret encoded = credentials::seal(base64_encode(login->reveal()));
  const Secret password(login->reveal().substr(colon + 1));
  for (const Secret* form : {&*login, &encoded, &password}) {
    if (form->size() == 0) continue;
    if (const Status added = known.add(name, *form); !added) return unusable(added.error().message);
  }
  return upstream::Parent{settings, encoded};
}

}  // namespace penstock::server
