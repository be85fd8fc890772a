#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "policy/redaction/matcher.hpp"

namespace penstock::pipeline::postgres {

/// The first statements of a session, for its record. The values that are bound to them are not kept.
class Statements {
 public:
  /// It keeps `margin` bytes more than it shows, so that a secret at the cut is still found.
  Statements(std::size_t max_size, std::size_t margin) : max_size_(max_size), margin_(margin) {}

  /// A piece of one of the client's messages.
  void take(char type, std::string_view piece, bool is_last);
  /// The record's `statements`, masked.
  std::string json(const redaction::Matcher& secrets) const;

 private:
  std::size_t max_size_;
  std::size_t margin_;
  std::vector<std::string> texts_;
  std::size_t size_ = 0;
  std::uint64_t count_ = 0;
  int strings_seen_ = 0;  // In this message.
  bool is_open_ = false;
};

}  // namespace penstock::pipeline::postgres
