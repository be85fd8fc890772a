#pragma once

#include <string>
#include <utility>

#include <gtest/gtest.h>

#include "policy/redaction/simd/kernels.hpp"

namespace penstock::redaction {

/// A test that is instantiated with `supported_kernels()` runs with each of them in use.
class EachKernels : public testing::TestWithParam<const Kernels*> {
 public:
  static std::string name_of(const testing::TestParamInfo<const Kernels*>& run) { return std::string(run.param->name); }

 protected:
  ~EachKernels() override { kernels = usual_; }

 private:
  const Kernels* usual_ = std::exchange(kernels, GetParam());
};

}  // namespace penstock::redaction
