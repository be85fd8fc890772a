#pragma once

#include <cstddef>

#include "policy/types/error.hpp"

namespace penstock::pipeline {

/// One body's share of the memory that the whole process may use to hold and decode bodies. Used on one thread.
class Allowance {
 public:
  static constexpr std::size_t process_limit = std::size_t{512} << 20U;

  Allowance() = default;
  Allowance(const Allowance&) = delete;
  ~Allowance();

  /// Grows to at least this size, or fails with `overloaded` and stays as it was.
  Status cover(std::size_t size);

 private:
  std::size_t size_ = 0;
};

}  // namespace penstock::pipeline
