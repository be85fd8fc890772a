#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "policy/redaction/action.hpp"
#include "policy/redaction/findings.hpp"
#include "policy/redaction/matcher.hpp"
#include "policy/redaction/treatment.hpp"

namespace penstock::redaction {

/// Scans one body as it streams, on one thread. The matcher must outlive it.
///
/// Under `mask` and `block` it holds back the trailing run of printable non-space bytes, up to max_held, since a secret
/// may have begun there. That run may be UTF-16 or UTF-32, base64 in lines, or a URL in any alphabet. With `pii` or
/// patterns, whose matches may have spaces, it holds the unfinished line. What it holds never depends on a secret's
/// value, or timing would spell the value out. A body that comes as one last chunk is not copied.
class Scanner {
 public:
  static constexpr std::size_t max_held = 4096;

  enum class Content {
    as_treated,
    maybe_binary,  // From find_binary_byte on, the treatment is its `in_binary()`.
  };

  /// Send `released`, then `front`. Either may be empty. Both are valid until the next call.
  struct Output {
    std::string_view released;  // Bytes held back from earlier chunks.
    std::string_view front;     // The start of this chunk, where it lies.
    /// Send nothing more and fail the stream: the action is `block`, or part of a secret had already been given out.
    /// Both views are empty, on every later call too.
    bool must_cut = false;
  };

  Scanner(const Matcher& matcher, Treatment treatment, Content content = Content::as_treated);
  /// For known secrets only.
  Scanner(const Matcher& matcher, Action action) : Scanner(matcher, Treatment::known_only(action)) {}

  /// Masks in place. With `last`, nothing is held back; the chunk may be empty.
  Output feed(std::span<char> chunk, bool last);

  /// Whether `release` has work to do. Where detectors only log, that is to judge bytes that are already given out.
  bool holding() const { return pending_ > 0 && (holds() || treatment_.detected != Action::none); }
  /// Gives out what is held, after a silence or at the end of a message. Valid until the next call.
  /// A key's shape is judged only once its end is seen, so look at `must_cut` and `findings` afterwards.
  std::string_view release();

  bool must_cut() const { return cut_; }
  const Findings& findings() const { return findings_; }

 private:
  static constexpr std::uint64_t never = UINT64_MAX;

  bool holds() const;
  std::size_t size_to_hold(std::string_view window) const;
  std::size_t size_to_keep(std::string_view window) const;
  Output advance(std::span<char> chunk, bool settle, bool last);
  Output cut();
  struct Step;
  bool act_on(const Hit& hit, const Step& step);

  const Matcher* matcher_;
  Treatment treatment_;
  Content content_;
  bool cut_ = false;
  std::string recent_;       // The last bytes as they came.
  std::string shown_;        // The same bytes, with the masks so far.
  std::size_t pending_ = 0;  // How many at their end are not yet judged.
  std::string released_;     // What the latest Output points to.
  // Offsets in the stream.
  std::uint64_t recent_begin_ = 0;
  std::uint64_t binary_begin_ = never;
  OpenSecret open_;
  Findings findings_;
};

}  // namespace penstock::redaction
