#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "policy/base/clock.hpp"
#include "proxy/audit/write/line_hash.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::audit {

/// Numbers the lines of a log and links each to the one before. For one thread at a time.
class Chain {
 public:
  /// Each line names the replica, if there is one.
  explicit Chain(LineHasher hasher, std::string_view replica = {});

  /// What taking up an existing log calls for.
  struct Resumption {
    std::string repair;  // To be written first: the end of a torn line, and the record that vouches for it.
    bool last_link_fails = false;
  };
  /// Carries on from the last line of a regular file, even a torn one, or else from its newest rotated file.
  Result<Resumption> resume(const Descriptor& file, const std::string& path, WallTime now);

  /// Appends the next line, made of a record's members.
  void append_line(std::string& out, std::string_view members);
  std::uint64_t last_number() const { return last_number_; }

 private:
  LineHasher hasher_;
  std::string before_link_;
  LineHash previous_;
  std::uint64_t last_number_ = 0;
};

}  // namespace penstock::audit
