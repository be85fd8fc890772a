#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/secret.hpp"
#include "policy/redaction/findings.hpp"
#include "policy/redaction/hit.hpp"
#include "policy/redaction/literal_set.hpp"
#include "policy/redaction/treatment.hpp"

namespace penstock::redaction {

class DetectorSet;

/// A shorter secret would turn up in honest traffic by chance, so it is masked only in logs.
inline constexpr std::size_t min_traffic_secret_size = LiteralSet::min_size;

/// Finds secrets in a text that is all there, such as a path or a field. KnownSecrets makes it, and threads share it.
/// A mask is `*` bytes of the same length, and covers every one of overlapping secrets. Only a shape that stands
/// as a bare JSON number becomes nines instead.
/// Each thread keeps its working memory, so a search seldom allocates.
class Matcher {
 public:
  struct Parts {
    std::shared_ptr<const LiteralSet> literals;
    std::shared_ptr<const LiteralSet::Filter> filter;
    std::size_t longest_secret;
    bool a_secret_spans_words;
    std::vector<Secret> short_secrets;
    std::shared_ptr<const DetectorSet> detectors;  // May be null.
  };
  explicit Matcher(Parts parts);

  /// Whether anything was found. Writes to the text only under `mask`. Refuse it if `findings.blocked()`.
  bool screen(std::span<char> text, Treatment treatment, Findings& findings) const;
  /// Looks for both kinds under `log`.
  bool find(std::string_view text, Findings& findings) const;
  /// Looks for both kinds under `mask`.
  bool mask(std::span<char> text, Findings& findings) const {
    return screen(text, Treatment::text(Action::mask), findings);
  }
  /// For a record or a message: both kinds, and short secrets too.
  std::string masked_for_log(std::string_view text) const;

  /// Whether there is anything to look for.
  bool is_active(Treatment treatment) const {
    const Treatment left = narrowed(treatment);
    return left.known != Action::none || left.detected != Action::none;
  }
  /// The most bytes that a known secret can span in traffic; 0 when there is none.
  std::size_t longest_match() const;

  /// In no order. Valid until this thread's next search.
  const Hits& search(std::string_view text, Treatment treatment, OpenSecret open = {}) const;
  static Finding finding_of(const Hit& hit, Treatment treatment);

 private:
  friend class Scanner;

  Treatment narrowed(Treatment treatment) const {
    return {parts_.longest_secret > 0 ? treatment.known : Action::none,
            parts_.detectors ? treatment.detected : Action::none};
  }

  /// `search` for a text that is likely to come again.
  const Hits& search_whole(std::string_view text, Treatment treatment) const;

  Parts parts_;
  std::uint64_t serial_;  // No other matcher has it, since another may know more secrets.
};

}  // namespace penstock::redaction
