#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "policy/redaction/detectors/validators.hpp"

namespace penstock::redaction {

enum class DetectorGroup { credentials, pii };

/// Up to twelve literals, held in place so that a table entry can be a constant.
class Literals {
 public:
  template <typename... Text>
  constexpr Literals(const Text&... text) : items_{std::string_view(text)...}, size_(sizeof...(text)) {}

  [[nodiscard]] constexpr const std::string_view* begin() const { return items_.data(); }
  [[nodiscard]] constexpr const std::string_view* end() const { return items_.data() + size_; }
  [[nodiscard]] constexpr std::size_t size() const { return size_; }
  [[nodiscard]] constexpr bool empty() const { return size_ == 0; }

 private:
  std::array<std::string_view, 12> items_;
  std::size_t size_;
};

inline constexpr std::string_view alphanumerics = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// One shape of secret. Entries are constants, so any thread may read them.
struct Detector {
  std::string_view name;
  DetectorGroup group = DetectorGroup::credentials;

  /// Every match holds one of these, case and all. Only `pii` entries may have none.
  Literals anchors = {};
  /// A match starts at most this many bytes before its anchor.
  std::size_t lead = 0;

  /// RE2 syntax, for Latin-1, with one capture group: the bytes to mask. It has no `^`, `$` or `\b`.
  std::string_view pattern;
  /// The pattern is shown no more than this many bytes from the start of a match.
  std::size_t longest = 0;

  /// The bytes that may not come just before, or just after, the whole match.
  std::string_view not_before = alphanumerics;
  std::string_view not_after = alphanumerics;

  /// If set, a match is a finding only when this accepts it. `secret` is the captured part of `match`.
  bool (*validate)(std::string_view match, std::string_view secret) = is_plausible_key;

  /// Where such a key belongs: each of these hosts and its subdomains. Empty if it may belong anywhere.
  Literals hosts = {};

  /// The pattern matches a private key's BEGIN line or first digits, and the secret is the lines from there on.
  bool opens_block = false;
};

/// Every built-in detector. Names are unique.
std::span<const Detector> detector_catalogue();

}  // namespace penstock::redaction
