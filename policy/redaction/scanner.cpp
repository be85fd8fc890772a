#include "policy/redaction/scanner.hpp"

#include <algorithm>

#include "policy/redaction/decoders/encoded_runs.hpp"
#include "policy/redaction/decoders/wide_text.hpp"
#include "policy/redaction/decoders/wrapped_base64.hpp"
#include "policy/redaction/detector_set.hpp"
#include "policy/redaction/lanes.hpp"

namespace penstock::redaction {
namespace {

/// Enough to see what leads up to a key, and whether it lies in a long run.
constexpr std::size_t detector_context = long_run_size + 128;
static_assert(Pattern::max_match_size < detector_context);

constexpr auto ends_line = [](auto c) { return either(c == '\n', c == '\r', c < '\t'); };

constexpr bool alters(Action action) { return action == Action::mask || action == Action::block; }

/// A word may be wide, or base64 that is wrapped in lines.
std::size_t size_of_last_word(std::string_view text) {
  return std::max({size_after_last(text, ends_word), size_of_last_wide_word(text), size_of_open_block(text)});
}

/// A word ends at a letter that is not ASCII, but a URL's password goes on.
std::size_t size_of_last_url(std::string_view text) {
  constexpr std::size_t reach = 256;  // No match of one is longer.
  const std::string_view run =
      last_bytes(text, size_after_last(last_bytes(text, reach), [](auto c) { return c <= ' '; }));
  return run.size() - std::min(run.find("://"), run.size());
}

/// The recent bytes and the chunk, side by side. One for each thread, since a body's own would stay as large as a
/// chunk.
std::string_view joined(std::string_view recent, std::string_view chunk) {
  if (recent.empty()) return chunk;
  thread_local std::string window;
  return window.assign(recent).append(chunk);
}

}  // namespace

/// One search of the recent bytes and a chunk. Offsets are from the start of the recent bytes.
struct Scanner::Step {
  std::span<char> chunk;
  std::size_t judged_before;  // By earlier steps.
  std::size_t judged_after;
};

Scanner::Scanner(const Matcher& matcher, Treatment treatment, Content content)
    : matcher_(&matcher), treatment_(matcher.narrowed(treatment)), content_(content) {}

Scanner::Output Scanner::feed(std::span<char> chunk, bool last) { return advance(chunk, last, last); }

std::string_view Scanner::release() { return holding() ? advance({}, true, false).released : std::string_view(); }

bool Scanner::holds() const { return alters(treatment_.known) || alters(treatment_.detected); }

Scanner::Output Scanner::advance(std::span<char> chunk, bool settle, bool last) {
  const std::string_view text(chunk.data(), chunk.size());
  if (cut_) return cut();
  if (!matcher_->is_active(treatment_)) return {.front = text};

  const std::size_t seam = recent_.size();
  if (content_ == Content::maybe_binary && binary_begin_ == never) {
    const std::size_t at = find_binary_byte(text);
    if (at != std::string_view::npos) binary_begin_ = recent_begin_ + seam + at;
  }
  const std::string_view window = joined(recent_, text);
  const std::size_t hold = settle ? 0 : size_to_hold(last_bytes(window, pending_ + text.size()));
  const Step step{chunk, seam - pending_, window.size() - hold};
  pending_ = hold;

  if (open_.offset < recent_begin_) open_ = {};
  OpenSecret open = open_;
  open.offset -= recent_begin_;
  const Hits& hits = matcher_->search(window, treatment_, open);
  // Before masking, since the window may be the chunk.
  const std::size_t keep = last ? 0 : size_to_keep(window);
  const std::size_t dropped = window.size() - keep;
  recent_.assign(last_bytes(window, keep));
  for (const Hit& hit : hits) {
    if (!act_on(hit, step)) return cut();
  }

  released_.assign(shown_, step.judged_before, std::min(seam, step.judged_after) - step.judged_before);
  shown_.erase(0, dropped).append(last_bytes(text, keep));
  recent_begin_ += dropped;
  if (!holds()) return {.front = text};
  return {.released = released_, .front = text.substr(0, text.size() - std::min(text.size(), hold))};
}

bool Scanner::act_on(const Hit& hit, const Step& step) {
  if (hit.proof_end <= step.judged_before) return true;
  // What follows may yet show that a shape is no key.
  if (hit.detector != nullptr && hit.begin >= step.judged_after) return true;
  if (hit.goes_on) {
    const std::size_t last_judged = recent_begin_ + std::min(hit.end, step.judged_after) - 1;
    if (last_judged >= open_.offset) open_ = {hit.detector, last_judged, hit.is_encoded, hit.line_gap};
  }

  const bool in_binary = recent_begin_ + hit.begin >= binary_begin_;
  Finding finding = Matcher::finding_of(hit, in_binary ? treatment_.in_binary() : treatment_);
  if (finding.action == Action::mask && hit.begin < step.judged_before) {
    const bool too_late =
        shown_.find_first_not_of(std::string{'*', hit.filler}, hit.begin) < std::min(hit.end, step.judged_before);
    if (too_late) finding.action = Action::block;
  }
  findings_.add(finding);
  if (finding.action == Action::mask) {
    const std::size_t seam = shown_.size();
    std::fill(shown_.data() + std::min(hit.begin, seam), shown_.data() + std::min(hit.end, seam), hit.filler);
    std::fill(step.chunk.data() + (std::max(hit.begin, seam) - seam),
              step.chunk.data() + (std::max(hit.end, seam) - seam), hit.filler);
  }
  return finding.action != Action::block;
}

std::size_t Scanner::size_to_hold(std::string_view window) const {
  const std::string_view tail = last_bytes(window, max_held);
  const std::size_t word = size_of_last_word(tail);
  if (treatment_.detected == Action::none) return word;
  const bool by_line = matcher_->parts_.detectors->spans_words();
  return std::max(by_line ? size_after_last(tail, ends_line) : size_of_last_url(tail), word);
}

std::size_t Scanner::size_to_keep(std::string_view window) const {
  const std::string_view tail = last_bytes(window, matcher_->longest_match());
  const std::size_t for_known = matcher_->parts_.a_secret_spans_words ? tail.size() : size_of_last_word(tail);
  const std::size_t for_detectors =
      treatment_.detected == Action::none ? 0 : detector_context + 2 * matcher_->parts_.detectors->longest_value();
  return std::min(window.size(), std::max(for_known, pending_ + for_detectors));
}

Scanner::Output Scanner::cut() {
  cut_ = true;
  pending_ = 0;
  return {.must_cut = true};
}

}  // namespace penstock::redaction
