#pragma once

#include <string>
#include <string_view>

#include "policy/rules/policy.hpp"

// What this process calls itself, in records and to others.
namespace penstock::server {

/// The name that it was started with, or else the host's.
std::string replica_name(const policy::Server& settings);

std::string_view program_version();

}  // namespace penstock::server
