#include "policy/redaction/simd/kernels.hpp"

namespace penstock::redaction {

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> supported = {&baseline_kernels};
#ifdef __x86_64__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2")) {
    return supported;
  }
  supported.push_back(&avx2_kernels);
  // Processors that slow their clock much for AVX-512 are older than VBMI2.
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi") &&
      __builtin_cpu_supports("avx512vbmi2")) {
    supported.push_back(&avx512_kernels);
  }
#endif
  return supported;
}

// Valid from the start, in case another file's initialiser scans.
constinit const Kernels* kernels = &baseline_kernels;

namespace {

[[gnu::constructor]] void choose_kernels() { kernels = supported_kernels().back(); }

}  // namespace

}  // namespace penstock::redaction
