#pragma once

#include "policy/base/secret.hpp"

namespace penstock::server {

/// The key of the stand-ins that models see. It is kept in the state directory, so that a conversation that is resumed
/// after a restart has the same ones. Where that cannot be written, it lasts only for the process.
Secret stand_in_key();

}  // namespace penstock::server
