#pragma once

#include <memory>
#include <optional>

#include "proxy/grants/grant.hpp"
#include "proxy/grants/token.hpp"
#include "proxy/redis/script.hpp"

// How grants lie in the store. docs/store.md gives the layout.
namespace penstock::redis {

/// Answers "created", "full", or "taken" and the id of the grant that has the source.
Call call_to_create(const grants::Grant& grant, const grants::Digest& digest, std::optional<Duration> ttl);
/// Answers 1 if the grant was live, else 0.
Call call_to_revoke(const std::string& id);
/// Answers the server's time, the next cursor, and "all" or "changes"; then pairs of an id and its record, which is
/// empty for a grant that is gone. A cursor that the store does not know, as after it has lost data, yields "all".
Call call_for_changes(const std::string& cursor);

struct StoredGrant {
  std::shared_ptr<grants::Grant> grant;
  grants::Digest digest;
};

/// Empty if the record is not one. `stored_now` and `now` are one moment, on the server's clock and on ours.
std::optional<StoredGrant> parse_grant(const std::string& id, std::string_view record, WallTime stored_now,
                                       Instant now);

}  // namespace penstock::redis
