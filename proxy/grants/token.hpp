#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "policy/base/secret.hpp"

namespace penstock::grants {

/// A prefix and 256 random bits in hex.
Secret make_token();
std::uint64_t random_number();

/// Whether these credentials claim to be a grant's.
bool looks_like_token(std::string_view text);

/// The half of a token that the scanner searches for. So the proxy never keeps a whole token in memory, and an upstream
/// never receives one.
Secret scanned_half(const Secret& token);

/// The SHA-256 of a token.
struct Digest {
  static Digest of(std::string_view token);
  /// Takes the same time wherever the two differ.
  bool operator==(const Digest& other) const;
  std::string_view text() const { return {bytes.data(), bytes.size()}; }

  std::array<char, 32> bytes{};
};

}  // namespace penstock::grants
