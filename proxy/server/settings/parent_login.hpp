#pragma once

#include "policy/redaction/known_secrets.hpp"
#include "proxy/upstream/parent.hpp"

namespace penstock::server {

/// Reads the parent's login, if it has one, and makes it a known secret. Borrows the settings.
Result<upstream::Parent> load_parent(const policy::ParentProxy& settings, redaction::KnownSecrets& known);

}  // namespace penstock::server
