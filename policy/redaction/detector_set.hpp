#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"
#include "policy/base/secret.hpp"
#include "policy/redaction/anchor_set.hpp"
#include "policy/redaction/hit.hpp"
#include "policy/redaction/literal_set.hpp"

namespace penstock::redaction {

/// A user's own detector. The expression is in RE2's syntax, and its whole match is masked.
struct Pattern {
  static constexpr std::size_t max_match_size = 1024;  // A longer match may be missed where a stream is cut inside it.

  std::string name;
  std::string expression;
};

struct DetectorChoice {
  static constexpr std::size_t max_patterns = 64;

  bool credentials = true;
  bool pii = false;
  std::vector<Pattern> patterns = {};
  /// A project's own secrets, found as `project_secret` in the spellings of a known secret. Unlike those, they are
  /// guesses that the sandbox holds, so they get a detector's treatment. One under 12 bytes is left out.
  std::vector<Secret> values = {};
};

/// Says what is wrong with the expression, without quoting it.
Status check_pattern(std::string_view expression);

/// Finds the shapes of secrets in plain text. Any thread may search.
class DetectorSet {
 public:
  /// Of a match of any detector that has anchors.
  static constexpr std::size_t least_key_size = 9;

  /// Fails only for a pattern that check_pattern refuses, or for too many.
  static Result<std::shared_ptr<const DetectorSet>> compile(const DetectorChoice& choice);
  ~DetectorSet();

  bool empty() const { return entries_.empty() && !values_; }
  /// Whether a hit may hold a space.
  bool spans_words() const { return spans_words_; }
  /// No shorter text holds a hit, unless a secret is open.
  std::size_t least_size() const { return unanchored_.empty() ? least_key_size : 1; }
  /// The size of the longest of the choice's values, or 0.
  std::size_t longest_value() const { return longest_value_; }

  /// Appends to `hits`, in no order.
  void find(std::string_view text, const OpenSecret& open, Hits& hits) const;

 private:
  class Entry;

  explicit DetectorSet(const DetectorChoice& choice);
  std::vector<AnchorSet::Anchor> add_entries(const DetectorChoice& choice);
  void add_value(const Secret& value);

  std::vector<std::unique_ptr<const Entry>> entries_;
  std::vector<const Entry*> unanchored_;
  bool spans_words_;
  AnchorSet anchors_;
  std::unique_ptr<LiteralSet> values_;  // Null if there are none.
  std::shared_ptr<const LiteralSet::Filter> values_filter_;
  std::size_t longest_value_ = 0;
};

}  // namespace penstock::redaction
