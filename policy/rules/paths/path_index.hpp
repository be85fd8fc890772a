#pragma once

#include <bitset>
#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "policy/base/text.hpp"
#include "policy/rules/paths/path_readings.hpp"
#include "policy/rules/rule.hpp"

namespace penstock::policy {

/// Narrows down the many rules of one host pattern, by the literal text that their paths start with.
class PathIndex {
 public:
  using Positions = std::span<const std::uint32_t>;

  PathIndex(const std::vector<Rule>& rules, Positions positions);

  /// The first of each set of rules that differ, for a decision, in nothing but which paths they list.
  Positions kinds() const { return kinds_; }

  /// Calls `visit(Positions)` with a superset of the rules that match the path under any reading, in any letter case.
  template <class Visit>
  void for_path(const PathReadings& path, Visit& visit) const {
    any_reading(path.habits(), [&](unsigned reading) {
      const std::string_view text = path.under(reading);
      std::uint64_t hash = empty_hash;
      for (std::size_t size = 0; size <= longest_; hash = extend(hash, text[size++])) {
        if (sizes_[size] && (size == text.size() || text[size] == '/' || sizes_within_a_segment_[size])) {
          if (const auto found = by_prefix_.find(hash); found != by_prefix_.end()) visit(Positions(found->second));
        }
        if (size == text.size()) break;
      }
      return false;
    });
  }

 private:
  static constexpr std::size_t max_prefix_size = 255;
  // FNV-1a. A collision only adds a candidate.
  static constexpr std::uint64_t empty_hash = 0xcbf29ce484222325;
  static std::uint64_t extend(std::uint64_t hash, char c) {
    return (hash ^ static_cast<unsigned char>(to_lower(c))) * 0x100000001b3;
  }

  void add(std::string_view pattern, std::uint32_t position);

  std::vector<std::uint32_t> kinds_;
  std::unordered_map<std::uint64_t, std::vector<std::uint32_t>> by_prefix_;
  std::bitset<max_prefix_size + 1> sizes_;
  std::bitset<max_prefix_size + 1> sizes_within_a_segment_;
  std::size_t longest_ = 0;
};

}  // namespace penstock::policy
