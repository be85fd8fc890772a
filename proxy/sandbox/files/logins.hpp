#pragma once

#include <map>
#include <set>
#include <string>

#include "proxy/sandbox/files/view.hpp"

namespace penstock::sandbox {

/// The agents' logins that the proxy keeps for itself.
struct LoginFiles {
  std::set<std::string> hidden;
  std::map<std::string, std::string> placeholders;  // What the command finds at some of those paths.
  std::set<std::string> filtered;                   // JSON settings that hold a key, and show without it.
};

/// No option reveals a hidden one.
void cover_logins(View& view, const LoginFiles& logins);

}  // namespace penstock::sandbox
