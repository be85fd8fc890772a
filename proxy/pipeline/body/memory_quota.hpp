#pragma once

#include <cstddef>
#include <string_view>

#include "policy/base/error.hpp"

namespace penstock::pipeline {

/// One body's share of the process's memory for buffering and decoding bodies. A tool may use three quarters of what
/// the other tools leave free, so one tool cannot starve the rest. Used on one thread.
class MemoryQuota {
 public:
  static constexpr std::size_t process_limit = std::size_t{512} << 20U;

  MemoryQuota() = default;
  MemoryQuota(const MemoryQuota&) = delete;
  ~MemoryQuota();

  /// Grows to at least this size, or fails with `overloaded` and stays as it was. Always give the same tool.
  Status cover(std::string_view tool, std::size_t size);

 private:
  std::string_view tool_;  // Its key in the table of shares, while size_ is not zero.
  std::size_t size_ = 0;
};

}  // namespace penstock::pipeline
