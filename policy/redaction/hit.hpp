#pragma once

#include <cstddef>
#include <vector>

namespace penstock::redaction {

struct Detector;

/// Bytes of a text that are to be masked.
struct Hit {
  std::size_t begin;
  std::size_t end;
  std::size_t proof_end;               // Of the whole match, which may go on after the secret.
  const Detector* detector = nullptr;  // Null for a known secret.
  bool block_goes_on = false;          // A full line of a private key.
  char filler = '*';
};

using Hits = std::vector<Hit>;

}  // namespace penstock::redaction
