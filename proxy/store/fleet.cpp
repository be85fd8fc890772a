#include "proxy/store/fleet.hpp"

#include "proxy/credentials/secret_reader.hpp"

namespace penstock::store {

Result<std::unique_ptr<Fleet>> Fleet::join(const policy::Store& settings, const Clock& clock,
                                           redaction::KnownSecrets& secrets, grants::Table& table,
                                           const Link::Connect& connect, const Link::Report& report) {
  std::optional<Secret> password;
  if (settings.password) {
    const std::string name = "server.store.password";
    Result<Secret> read = credentials::read_secret(*settings.password);
    const Status known = read ? secrets.add(name, *read) : Status(read.error());
    if (!known) return Error{Reason::bad_configuration, name + ": " + known.error().message};
    password = std::move(*read);
  }
  const auto masked = [&secrets, report](const std::string& news) { report(secrets.matcher()->masked_for_log(news)); };
  auto fleet = std::make_unique<Fleet>(settings, std::move(password), masked, table, clock);
  if (const Status started = fleet->link.start(clock, connect); !started) return started.error();
  return fleet;
}

}  // namespace penstock::store
