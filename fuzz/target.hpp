#pragma once

#include <cstddef>
#include <cstdint>

/// What each NAME_fuzz.cpp defines. It aborts on a fault, and otherwise returns 0.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);
