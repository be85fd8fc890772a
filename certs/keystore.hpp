#pragma once

#include <string>
#include <string_view>

#include "policy/base/error.hpp"

namespace penstock::certs {

/// A trust store in the JKS format, which every Java reads, with the usual password "changeit".
Result<std::string> java_keystore(std::string_view certificates_pem);

}  // namespace penstock::certs
