#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/redaction/findings.hpp"
#include "policy/redaction/literal_set.hpp"
#include "policy/types/secret.hpp"

namespace penstock::redaction {

/// A shorter secret would turn up in honest traffic by chance, so it is masked only in logs.
inline constexpr std::size_t min_traffic_secret_size = LiteralSet::min_size;

/// Finds secrets in a text that is all there, such as a path or a field. Immutable, so threads share it.
/// A mask is `*` bytes of the same length, and covers every one of overlapping secrets.
class Matcher {
 public:
  explicit Matcher(const std::vector<Secret>& secrets);

  /// Whether the text holds a secret. Never allocates.
  bool find(std::string_view text, Findings& findings) const;
  /// As find, and masks in place.
  bool mask(std::span<char> text, Findings& findings) const;
  /// For a record or a message: short secrets are masked too.
  std::string masked_for_log(std::string_view text) const;

  /// How far the secrets that cross one offset of a text extend to each side of it. Both are 0 if none does.
  struct Crossing {
    std::size_t before = 0;
    std::size_t after = 0;
  };
  Crossing find_across(std::string_view text, std::size_t offset, Findings& findings) const;

  /// The most bytes that one match in traffic can span; 0 when there is nothing to find.
  std::size_t longest_match() const { return literals_.longest(); }

 private:
  LiteralSet literals_;
  std::vector<Secret> short_secrets_;
};

}  // namespace penstock::redaction
