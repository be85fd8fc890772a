#pragma once

#include <string>
#include <string_view>

#include "policy/base/error.hpp"

namespace penstock::certs {

/// The bytes of a cert9.db, the file in which NSS, and so Chromium, keeps certificates. It trusts one CA for servers.
Result<std::string> nss_database(std::string_view ca_pem);

}  // namespace penstock::certs
