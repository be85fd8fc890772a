#pragma once

#include <string>
#include <string_view>

#include "policy/base/error.hpp"
#include "policy/load/machine.hpp"
#include "proxy/sandbox/files/view.hpp"

namespace penstock::sandbox {

/// The run's CA in each form that clients read. The first two hold the system's roots as well.
struct TrustStores {
  static Result<TrustStores> make(std::string_view ca_pem);

  std::string bundle;
  std::string java;
  std::string nss;
};

/// Shows them in place of the system's bundle, each Java's keystore and Chromium's database. Returns the bundle's path.
Result<std::string> add_trust_stores(View& view, const TrustStores& stores, const policy::Machine& machine);

}  // namespace penstock::sandbox
