#include "policy/redaction/detector_set.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <mutex>
#include <optional>

#include <fmt/format.h>
#include <re2/re2.h>

#include "policy/redaction/decoders/encoded_runs.hpp"
#include "policy/redaction/detectors/catalogue.hpp"
#include "policy/redaction/detectors/key_lines.hpp"
#include "policy/redaction/findings.hpp"
#include "policy/redaction/lanes.hpp"
#include "policy/redaction/outline.hpp"

namespace penstock::redaction {
namespace {

constexpr Detector project_secret = {.name = project_secret_detector};

RE2::Options options_for(bool is_built_in) {
  RE2::Options options;
  options.set_encoding(is_built_in ? RE2::Options::EncodingLatin1 : RE2::Options::EncodingUTF8);
  options.set_longest_match(is_built_in);  // Or one optional part could take the start of another.
  options.set_log_errors(false);
  options.set_max_mem(32 << 20);  // With less, a pattern as long as a JWT's falls back to a far slower engine.
  return options;
}

std::bitset<256> set_of(std::string_view bytes) {
  std::bitset<256> set;
  for (const char c : bytes) set.set(static_cast<std::uint8_t>(c));
  return set;
}

/// It goes on through base64, and dots that have more after them.
std::size_t end_of_long_token(std::string_view text, std::size_t at) {
  std::size_t end = end_of_base64(text, at);
  while (text.substr(end).starts_with('.')) {
    const std::size_t next = end_of_base64(text, end + 1);
    if (next == end + 1) break;
    end = next;
  }
  return end;
}

}  // namespace

class DetectorSet::Entry {
 public:
  explicit Entry(const Detector& detector)
      : detector_(detector), not_before_(set_of(detector.not_before)), not_after_(set_of(detector.not_after)) {}

  explicit Entry(const Pattern& pattern) : own_(pattern) {
    detector_.name = own_->name;
    detector_.validate = nullptr;
    detector_.pattern = own_->expression;
  }

  /// A quick test, which text that is all anchors seldom passes.
  bool may_hold(std::string_view text, std::size_t anchor) const {
    if (detector_.lead > 0) return true;
    return may_start(text, anchor) && compiled().outline->may_fit({text.data() + anchor, text.size() - anchor});
  }

  /// Tries the starts that an anchor allows, from `untried` on. Returns the next start to try.
  [[gnu::noinline]] std::size_t find_at_anchor(std::string_view text, std::size_t anchor, std::size_t untried,
                                               Hits& hits) const {
    std::size_t begin = std::max(untried, anchor - std::min(anchor, detector_.lead));
    // What leads up to an anchor is part of the same word.
    if (begin < anchor) begin = anchor - size_after_last(text.substr(begin, anchor - begin), ends_word);
    while (begin <= anchor) {
      const bool is_likely = may_start(text, begin) && compiled().outline->fits(text.substr(begin));
      begin = is_likely ? find_at(text, begin, hits) : begin + 1;
    }
    return begin;
  }

  void find_anywhere(std::string_view text, Hits& hits) const {
    const RE2& expression = compiled().expression;
    re2::StringPiece match;
    for (std::size_t at = 0; at < text.size();) {
      if (!expression.Match({text.data(), text.size()}, at, text.size(), RE2::UNANCHORED, &match, 1)) return;
      const auto begin = static_cast<std::size_t>(match.data() - text.data());
      const std::size_t end = begin + match.size();
      at = may_start(text, begin) && may_end(text, end) && judge(text, begin, end, hits) ? end : begin + 1;
      while (at < text.size() && !may_start(text, at)) ++at;
    }
  }

 private:
  struct Compiled {
    Compiled(std::string_view pattern, bool is_built_in) : expression(std::string(pattern), options_for(is_built_in)) {
      if (is_built_in) outline.emplace(pattern);
    }

    RE2 expression;
    std::optional<Outline> outline;
  };

  /// Made on first use: most detectors never see their anchor, and start-up must be quick.
  const Compiled& compiled() const {
    if (!is_compiled_.load(std::memory_order_acquire)) compile();
    return *compiled_;
  }

  [[gnu::cold, gnu::noinline]] void compile() const {
    const std::lock_guard lock(compiling_);
    if (!compiled_) compiled_ = std::make_unique<Compiled>(detector_.pattern, !own_);
    is_compiled_.store(true, std::memory_order_release);
  }

  bool may_start(std::string_view text, std::size_t at) const {
    return at == 0 || !not_before_[static_cast<std::uint8_t>(text[at - 1])];
  }

  bool may_end(std::string_view text, std::size_t at) const {
    return at == text.size() || !not_after_[static_cast<std::uint8_t>(text[at])];
  }

  /// Returns where the search goes on. One run of base64 gets one failure, or overlapping near misses would each be
  /// read to their end.
  std::size_t find_at(std::string_view text, std::size_t begin, Hits& hits) const {
    const std::size_t end = end_of_match(text, begin);
    if (detector_.opens_block && end > begin) {
      return std::max(end, find_key_lines(text, text[begin] == '-' ? end : begin, detector_, hits));
    }
    if (end - begin >= long_token_size) return judge_long(text, begin, end, hits);
    return judge(text, begin, end, hits) ? end : std::max(begin + 1, end_of_base64(text, begin));
  }

  /// Of the longest match that stands apart from what follows, or `begin`.
  std::size_t end_of_match(std::string_view text, std::size_t begin) const {
    std::string_view window = text.substr(begin, detector_.longest);
    if (!compiled().outline->has_end(window, [&](std::size_t size) { return may_end(text, begin + size); }))
      return begin;
    do {
      re2::StringPiece match;
      if (!compiled().expression.Match({window.data(), window.size()}, 0, window.size(), RE2::ANCHOR_START, &match, 1))
        break;
      std::size_t end = begin + match.size();
      if (match.size() >= long_token_size || may_end(text, end)) return end;
      // An optional tail may have run into the next word.
      while (end > begin && !may_end(text, end)) --end;
      window = text.substr(begin, end - begin);
    } while (compiled().outline->fits(window));
    return begin;
  }

  /// For a token that the pattern has seen only the start of. Returns its end.
  std::size_t judge_long(std::string_view text, std::size_t begin, std::size_t end, Hits& hits) const {
    const std::string_view match = text.substr(begin, end - begin);
    const std::string_view secret = secret_in(match);
    if (is_in_long_run(text.substr(0, begin), begin, begin) || !detector_.validate(match, secret)) {
      return std::max(begin + 1, end_of_base64(text, begin));
    }
    end = end_of_long_token(text, end);
    hits.push_back({static_cast<std::size_t>(secret.data() - text.data()), end, end, &detector_, true});
    return end;
  }

  /// Whether the match is done with: it was a finding, or lies where none is sought.
  bool judge(std::string_view text, std::size_t begin, std::size_t end, Hits& hits) const {
    if (begin == end) return false;
    const std::string_view match = text.substr(begin, end - begin);
    // A percent sign shows that the match is no part of the base64 beside it.
    if (is_in_long_run(text, begin, end) && match.find('%') == std::string_view::npos) return true;
    const std::string_view secret = secret_in(match);
    if (secret.empty() || (detector_.validate != nullptr && !detector_.validate(match, secret))) return false;
    const auto secret_begin = static_cast<std::size_t>(secret.data() - text.data());
    hits.push_back({secret_begin, secret_begin + secret.size(), end, &detector_});
    return true;
  }

  std::string_view secret_in(std::string_view match) const {
    const std::string_view pattern = detector_.pattern;
    if (own_ || (pattern.starts_with('(') && !pattern.starts_with("(?") && pattern.ends_with(')'))) return match;
    std::array<re2::StringPiece, 2> parts;
    compiled().expression.Match({match.data(), match.size()}, 0, match.size(), RE2::ANCHOR_BOTH, parts.data(), 2);
    return {parts[1].data(), parts[1].size()};
  }

  std::optional<Pattern> own_;
  Detector detector_;
  std::bitset<256> not_before_;
  std::bitset<256> not_after_;
  mutable std::mutex compiling_;
  mutable std::atomic<bool> is_compiled_ = false;
  mutable std::unique_ptr<Compiled> compiled_;
};

Status check_pattern(std::string_view expression) {
  const RE2 compiled(std::string(expression), options_for(false));
  if (!compiled.ok()) {
    // What follows the colon is a piece of the expression.
    const std::string cause = compiled.error().substr(0, compiled.error().find(':'));
    return Error{Reason::bad_configuration, fmt::format("the pattern is not in RE2's syntax: {}", cause)};
  }
  // Between them these have an empty text at each kind of boundary.
  const std::string probe = " ab ";
  for (std::size_t at = 0; at <= probe.size(); ++at) {
    if (compiled.Match(probe, at, at, RE2::ANCHOR_BOTH, nullptr, 0) || RE2::FullMatch("", compiled)) {
      return Error{Reason::bad_configuration, "the pattern matches empty text; make it need at least one character"};
    }
  }
  return {};
}

Result<std::shared_ptr<const DetectorSet>> DetectorSet::compile(const DetectorChoice& choice) {
  if (choice.patterns.size() > DetectorChoice::max_patterns) {
    return Error{Reason::bad_configuration,
                 fmt::format("there are over {} patterns; join some with |", DetectorChoice::max_patterns)};
  }
  for (const Pattern& pattern : choice.patterns) {
    if (const Status valid = check_pattern(pattern.expression); !valid) {
      return Error{Reason::bad_configuration, fmt::format("{}: {}", pattern.name, valid.error().message)};
    }
  }
  return std::shared_ptr<const DetectorSet>(new DetectorSet(choice));
}

DetectorSet::DetectorSet(const DetectorChoice& choice)
    : spans_words_(choice.pii || !choice.patterns.empty()), anchors_(add_entries(choice)) {
  for (const Secret& value : choice.values) add_value(value);
}

DetectorSet::~DetectorSet() = default;

std::vector<AnchorSet::Anchor> DetectorSet::add_entries(const DetectorChoice& choice) {
  std::vector<AnchorSet::Anchor> anchors;
  const auto too_short = [](std::string_view anchor) { return anchor.size() < AnchorSet::min_size; };
  for (const Detector& detector : detector_catalogue()) {
    if (!(detector.group == DetectorGroup::pii ? choice.pii : choice.credentials)) continue;
    entries_.push_back(std::make_unique<Entry>(detector));
    if (detector.anchors.empty() || std::ranges::any_of(detector.anchors, too_short)) {
      unanchored_.push_back(entries_.back().get());
    } else {
      for (const std::string_view anchor : detector.anchors) anchors.push_back({anchor, entries_.size() - 1});
    }
  }
  for (const Pattern& pattern : choice.patterns) {
    unanchored_.push_back(entries_.emplace_back(std::make_unique<Entry>(pattern)).get());
  }
  return anchors;
}

void DetectorSet::add_value(const Secret& value) {
  if (value.size() < LiteralSet::min_size) return;
  if (!values_) values_ = std::make_unique<LiteralSet>();
  values_->add(value);
  values_filter_ = values_->filter();
  longest_value_ = std::max(longest_value_, value.size());
  spans_words_ |= find_byte(value.reveal(), 0, ends_word) < value.size();
}

void DetectorSet::find(std::string_view text, const OpenSecret& open, Hits& hits) const {
  if (open.detector != nullptr && open.detector->opens_block) {
    find_more_key_lines(text, open, hits);
  } else if (open.detector != nullptr) {
    const std::size_t end = end_of_long_token(text, open.offset);
    if (end > open.offset) hits.push_back({open.offset, end, end, open.detector, true});
  }
  if (values_) {
    const std::size_t first = hits.size();
    values_->find(text, *values_filter_, hits);
    for (Hit& hit : std::span(hits).subspan(first)) hit.detector = &project_secret;
  }
  for (const Entry* entry : unanchored_) entry->find_anywhere(text, hits);

  thread_local std::vector<AnchorSet::Sighting> sightings;
  anchors_.find(text, sightings);
  if (sightings.empty()) return;
  thread_local std::vector<std::size_t> untried_starts;
  untried_starts.assign(entries_.size(), 0);
  std::size_t* const untried = untried_starts.data();
  const auto* const entries = entries_.data();
  Hit vendors_key{};
  for (const auto [offset, owner] : sightings) {
    if (offset < untried[owner] || !entries[owner]->may_hold(text, offset)) continue;
    const std::size_t count = hits.size();
    untried[owner] = entries[owner]->find_at_anchor(text, offset, untried[owner], hits);
    if (hits.size() == count) continue;
    // A JWT inside a vendor's key is no second finding, which would have no hosts of its own.
    if (const Hit& hit = hits.back(); !hit.detector->hosts.empty()) {
      vendors_key = hit;
    } else if (hit.begin >= vendors_key.begin && hit.end <= vendors_key.end) {
      hits.pop_back();
    }
  }
}

}  // namespace penstock::redaction
