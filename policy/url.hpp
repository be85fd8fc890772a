#pragma once

#include <string>
#include <string_view>

#include "policy/types/error.hpp"
#include "policy/types/host.hpp"

namespace penstock::policy {

/// A URL that a person typed, for `explain` and a policy's tests.
struct Url {
  bool tls;
  Authority authority;
  std::string path;  // As written, without query or fragment. Starts with a slash.

  /// With no scheme it is https, or http on port 80.
  static Result<Url> parse(std::string_view text);
  std::string to_string() const;
};

}  // namespace penstock::policy
