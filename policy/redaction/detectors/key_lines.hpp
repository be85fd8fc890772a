#pragma once

#include <cstddef>
#include <string_view>

#include "policy/redaction/hit.hpp"

// The lines of a private key, whatever a tool prints around each: numbers, diff marks, quotes, log fields. Each
// function appends a hit for each line, and never takes back a choice for what follows, so a stream gives the same
// hits.
namespace penstock::redaction {

/// For the key whose BEGIN line ends, or whose digits start, at this offset. Returns the end of its last full line.
std::size_t find_key_lines(std::string_view text, std::size_t at, const Detector& detector, Hits& hits);

void find_more_key_lines(std::string_view text, const OpenSecret& key, Hits& hits);

}  // namespace penstock::redaction
