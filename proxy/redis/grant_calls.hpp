#pragma once

#include <memory>
#include <optional>

#include "proxy/grants/grant.hpp"
#include "proxy/grants/table.hpp"
#include "proxy/grants/token.hpp"
#include "proxy/redis/script.hpp"

// How grants lie in the store. docs/reference/fleet.md gives the layout.
namespace penstock::redis {

/// Answers "created", "full", or "taken" and the id of the grant that has the source.
Call call_to_create(const grants::Grant& grant, std::optional<Duration> ttl);
/// Answers 1 if the grant was live, else 0.
Call call_to_revoke(const std::string& id);
/// Likewise.
Call call_to_amend(const std::string& id, const grants::Amendment& amendment);
/// Answers the server's time, the next cursor, and "all" or "changes"; then pairs of an id and its record, which is
/// empty for a grant that is gone. A cursor that the store does not know, as after it has lost data, yields "all".
Call call_for_changes(const std::string& cursor);

/// The record that `parse_grant` reads.
std::string format_grant(const grants::Grant& grant);

/// Null if the record is not one. `stored_now` and `now` are one moment, on the server's clock and on ours.
std::shared_ptr<grants::Grant> parse_grant(const std::string& id, std::string_view record, WallTime stored_now,
                                           Instant now);

}  // namespace penstock::redis
