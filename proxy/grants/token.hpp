#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "policy/types/secret.hpp"

namespace penstock::grants {

/// A prefix and 256 random bits in hex.
Secret make_token();
std::uint64_t random_number();

/// Whether these credentials claim to be a grant's.
bool looks_like_token(std::string_view text);

/// The scanner must hold what it is to find, so it gets half of a token. That half is no use to a reader of the
/// proxy's memory, and the other is none to an upstream.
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
