#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"
#include "policy/base/secret.hpp"
#include "policy/rules/credentials/secret_ref.hpp"

namespace penstock::credentials {

/// A secret that is at hand, in a variable or a file. Safe on any thread.
class Stored {
 public:
  using Version = std::array<std::int64_t, 4>;

  virtual ~Stored() = default;

  /// Asked on every use, so it must be cheap. While it stays the same, so does the secret. Empty: read again.
  virtual std::optional<Version> version() const = 0;
  virtual Result<Secret> read() const = 0;
};

std::unique_ptr<Stored> make_env_source(const policy::SecretRef& reference);
std::unique_ptr<Stored> make_file_source(const policy::SecretRef& reference, const Clock& clock);

inline std::unique_ptr<Stored> make_stored(const policy::SecretRef& reference, const Clock& clock) {
  return reference.kind == policy::SecretRef::Kind::file ? make_file_source(reference, clock)
                                                         : make_env_source(reference);
}

}  // namespace penstock::credentials
