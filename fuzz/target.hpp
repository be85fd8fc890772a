#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

/// What each NAME_fuzz.cpp defines. It aborts on a fault, and otherwise returns 0.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

inline void require(bool holds, std::string_view otherwise) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", std::string(otherwise).c_str());
  std::abort();
}
