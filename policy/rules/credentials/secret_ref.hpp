#pragma once

#include <string>

namespace penstock::policy {

/// Where a secret is kept. A policy never holds the secret itself.
struct SecretRef {
  enum class Kind { env, file };

  Kind kind = Kind::env;
  std::string name;  // The variable, or the file's path as this process can open it.

  bool operator==(const SecretRef&) const = default;
};

}  // namespace penstock::policy
