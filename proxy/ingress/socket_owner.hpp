#pragma once

#include <cstdint>
#include <optional>

#include "policy/base/address.hpp"
#include "policy/base/error.hpp"

namespace penstock::ingress {

/// The uid that owns the client's end of an accepted connection, redirected or not. Empty unless that end is in this
/// network namespace and some process still has it open. Never blocks.
std::optional<std::uint32_t> owner_of_peer(int socket, const Endpoint& peer);

/// Fails where the kernel will not say who owns a socket, since every client would then pass for nobody in particular.
Status check_owners_are_known(int listener);

}  // namespace penstock::ingress
