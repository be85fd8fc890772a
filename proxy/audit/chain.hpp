#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "policy/types/descriptor.hpp"
#include "policy/types/error.hpp"

struct evp_md_ctx_st;

namespace penstock::audit {

/// Numbers the lines of a log and links each to the one before. For one thread at a time.
class Chain {
 public:
  static Result<Chain> start();
  /// Carries on from the last line of a regular file, even a torn one. Refuses a file that is not such a log.
  static Result<Chain> resume(const Descriptor& file, const std::string& path);

  /// Appends the next line, made of a record's members.
  void append_line(std::string& out, std::string_view members);

 private:
  Chain();

  void link_to(std::string_view line);

  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> hasher_;
  std::array<char, 64> previous_hash_{};
  std::uint64_t last_number_ = 0;
  bool follows_torn_line_ = false;
};

}  // namespace penstock::audit
