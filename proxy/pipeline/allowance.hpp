#pragma once

#include <cstddef>
#include <string_view>

#include "policy/types/error.hpp"

namespace penstock::pipeline {

/// One body's share of the memory that the whole process may use to hold and decode bodies. A tool may have three
/// quarters of what the other tools leave, so it never takes the last from them. Used on one thread.
class Allowance {
 public:
  static constexpr std::size_t process_limit = std::size_t{512} << 20U;

  Allowance() = default;
  Allowance(const Allowance&) = delete;
  ~Allowance();

  /// Grows to at least this size, or fails with `overloaded` and stays as it was. Always give the same tool.
  Status cover(std::string_view tool, std::size_t size);

 private:
  std::string_view tool_;  // Its key in the table of shares, while size_ is not zero.
  std::size_t size_ = 0;
};

}  // namespace penstock::pipeline
