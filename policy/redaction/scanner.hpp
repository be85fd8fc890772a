#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "policy/redaction/action.hpp"
#include "policy/redaction/findings.hpp"
#include "policy/redaction/matcher.hpp"

namespace penstock::redaction {

/// Scans one body as it streams, on one thread. The matcher must outlive it.
///
/// Under `mask` and `block` it holds back the trailing run of printable non-space bytes, up to max_held, since a secret
/// may have begun there. What it holds never depends on a secret's value, or timing would spell the value out.
/// A body that comes as one last chunk allocates nothing.
class Scanner {
 public:
  static constexpr std::size_t max_held = 4096;

  /// Send `released`, then `front`. Either may be empty. Both are valid until the next call.
  struct Output {
    std::string_view released;  // Bytes held back from earlier chunks.
    std::string_view front;     // The start of this chunk, where it lies.
    /// Send nothing more and fail the stream: the action is `block`, or part of a secret had already been given out.
    /// Both views are empty, on every later call too.
    bool must_cut = false;
  };

  Scanner(const Matcher& matcher, Action action);

  /// Masks in place. With `last`, nothing is held back; the chunk may be empty.
  Output feed(std::span<char> chunk, bool last);

  bool holding() const { return !held_.empty(); }
  /// Gives out what is held, after a silence or at the end of a message. Valid until the next call.
  std::string_view release();

  const Findings& findings() const { return findings_; }

 private:
  Matcher::Crossing find_across_seam(std::string_view chunk);
  void remember(std::string_view chunk);
  std::size_t size_to_hold(std::string_view chunk) const;
  Output give_out(std::string_view chunk, std::size_t hold);
  Output cut();

  const Matcher* matcher_;
  Action action_;
  bool cut_ = false;
  std::string recent_;    // The last bytes as they came, one fewer than the longest match.
  std::string held_;      // Masked, and not yet given out.
  std::string released_;  // What the latest Output points to.
  Findings findings_;
};

}  // namespace penstock::redaction
