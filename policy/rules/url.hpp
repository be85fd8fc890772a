#pragma once

#include <string>
#include <string_view>

#include "policy/base/error.hpp"
#include "policy/base/host.hpp"

namespace penstock::policy {

/// A URL that a person typed, for `explain` and a policy's tests.
struct Url {
  bool tls;
  Authority authority;
  std::string path;        // As written, without query or fragment. Starts with a slash.
  bool websocket = false;  // The scheme is ws or wss.

  /// With no scheme it is https, or http on port 80.
  static Result<Url> parse(std::string_view text);
  std::string to_string() const;
  /// The method that rules see when a client sends `method` to this URL.
  std::string_view judged_method(std::string_view method) const;
};

}  // namespace penstock::policy
