#pragma once

#include <cstdint>
#include <string>

#include "proxy/credentials/logins/format.hpp"

namespace penstock::credentials {

/// Null for a saved API key, which has no placeholder of its own and is never refreshed.
const LoginFormat* format_of(const policy::LoginSource& settings);

struct SavedLogin {
  boost::json::object file;
  Tokens tokens;

  bool is_signed_in() const { return tokens.access.size() != 0; }
};

/// Nobody is signed in if the file is absent. An error quotes nothing from it.
Result<SavedLogin> read_login(const policy::LoginSource& settings);
/// Keeps the file's mode, and any link that leads to it. The caller holds the format's locks.
Status write_login(const policy::LoginSource& settings, const boost::json::object& file);

/// Where a new version of the file is written first. It is one fixed name, so that it can be hidden from a sandbox.
std::string draft_of(const std::string& real_file);
/// Changes whenever the file does. 0 if there is none.
std::uint64_t stamp_of(const std::string& path);

}  // namespace penstock::credentials
