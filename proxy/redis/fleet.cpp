#include "proxy/redis/fleet.hpp"

namespace penstock::redis {

Result<std::unique_ptr<Fleet>> Fleet::join(const policy::Store& settings, std::optional<Secret> password,
                                           const Clock& clock, const redaction::KnownSecrets& secrets,
                                           grants::Table& table, const Client::Connect& connect,
                                           const Client::Report& report) {
  const auto masked = [&secrets, report](const std::string& news) { report(secrets.matcher()->masked_for_log(news)); };
  auto fleet = std::make_unique<Fleet>(settings, std::move(password), masked, table, clock);
  if (const Status started = fleet->client.start(clock, connect); !started) return started.error();
  return fleet;
}

}  // namespace penstock::redis
