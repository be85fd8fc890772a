#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "policy/base/error.hpp"

// The packets with which a PostgreSQL connection opens. Unlike later messages, they have no type byte.
namespace penstock::protocols::postgres {

/// The server's own limit.
inline constexpr std::size_t max_startup_size = 10'000;

struct Startup {
  enum class Kind { session, cancel, tls, gss };
  using Parameters = std::vector<std::pair<std::string, std::string>>;

  Kind kind = Kind::session;
  std::size_t size = 0;
  std::uint32_t version = 0;  // For a session.
  std::string database;       // Likewise.
  Parameters parameters;      // Likewise: all but the user and the database.
  std::string cancel_key;     // The process id and the secret, as BackendKeyData gave them.
};

/// Unset if more bytes are needed. Fails with `bad_request`.
Result<std::optional<Startup>> parse_startup(std::string_view bytes);
/// Whether a connection that begins with these bytes is surely PostgreSQL's.
bool starts_like_postgres(std::string_view bytes);

/// Refuses replication, and whatever would change the role.
Status check_parameters(const Startup& startup);

/// Written afresh. `user` is for a session.
std::string write_startup(const Startup& startup, std::string_view user = {});

// Big-endian, as all of the protocol's numbers are.
std::uint32_t number_at(std::string_view bytes);
std::string number_bytes(std::size_t number);

}  // namespace penstock::protocols::postgres
