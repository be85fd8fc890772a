#pragma once

#include <memory>
#include <optional>
#include <string>

#include "policy/base/address.hpp"
#include "proxy/tls/client_identity.hpp"

// The cancel keys of this process's open sessions, so that a client can cancel only its own queries, and cannot guess
// at those of the database's other users. Safe on any thread.
namespace penstock::pipeline::postgres {

struct OpenSession {
  std::string database;
  IpAddress address;
  std::shared_ptr<const net::ClientIdentity> identity;
};

/// `key` says whose it is too. It is known for as long as the result lasts.
std::shared_ptr<const void> remember_cancel_key(const std::string& key, OpenSession session);
std::optional<OpenSession> find_cancel_key(const std::string& key);

}  // namespace penstock::pipeline::postgres
