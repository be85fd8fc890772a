#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "policy/redaction/action.hpp"

namespace penstock::redaction {

inline constexpr std::string_view known_secret_detector = "known_secret";
inline constexpr std::string_view project_secret_detector = "project_secret";
inline constexpr std::string_view restored_value_detector = "restored_value";

/// What was found. It never holds the value, and is valid as long as the matcher that found it.
struct Finding {
  std::string_view detector;
  Action action = Action::log;  // What was really done: `block` for a secret that it was too late to mask.
  std::span<const std::string_view> hosts = {};  // The vendor's, each with its subdomains. Empty if there is no vendor.

  /// Whether this is a vendor's key and the host, in canonical form, is someone else's.
  bool is_foreign_to(std::string_view host) const {
    return !hosts.empty() && std::none_of(hosts.begin(), hosts.end(), [host](std::string_view own) {
      return host.ends_with(own) && (host.size() == own.size() || host[host.size() - own.size() - 1] == '.');
    });
  }

  bool operator==(const Finding& other) const { return detector == other.detector && action == other.action; }
};

/// The first few distinct findings in one place, and always one of the gravest action. Never allocates.
class Findings {
 public:
  static constexpr std::size_t capacity = 8;

  void add(const Finding& finding) {
    if (std::find(begin(), end(), finding) != end()) return;
    if (size_ < capacity) {
      items_[size_++] = finding;
    } else if (finding.action == Action::block ||
               (finding.action == Action::mask && items_.back().action == Action::log)) {
      items_.back() = finding;
    }
  }

  bool blocked() const {
    return std::any_of(begin(), end(), [](const Finding& each) { return each.action == Action::block; });
  }
  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  const Finding* begin() const { return items_.data(); }
  const Finding* end() const { return items_.data() + size_; }

 private:
  std::array<Finding, capacity> items_;
  std::size_t size_ = 0;
};

}  // namespace penstock::redaction
