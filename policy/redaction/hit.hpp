#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace penstock::redaction {

struct Detector;

/// Bytes of a text that are to be masked.
struct Hit {
  std::size_t begin;
  std::size_t end;
  std::size_t proof_end;               // Of the whole match, which may go on after the secret.
  const Detector* detector = nullptr;  // Null for a known secret.
  bool goes_on = false;  // Of a secret that may outgrow what a stream keeps: a private key or a long token.
  char filler = '*';
  bool is_encoded = false;     // In base64 or hex.
  std::uint32_t line_gap = 0;  // The shape of what stands between a private key's lines.
};

/// A secret that began before a text, and an offset in the text that lies in one of its hits.
struct OpenSecret {
  const Detector* detector = nullptr;  // Null if there is none.
  std::size_t offset = 0;
  bool is_encoded = false;
  std::uint32_t line_gap = 0;
};

using Hits = std::vector<Hit>;

}  // namespace penstock::redaction
