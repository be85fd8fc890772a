#include "policy/protocols/model/masking.hpp"

#include <algorithm>
#include <iterator>

#include "policy/base/text.hpp"
#include "policy/protocols/model/repeats.hpp"

namespace penstock::protocols {
namespace {

using redaction::Action;
using redaction::Hit;

constexpr std::size_t max_edits = 65536;
constexpr std::size_t max_remembered = 256;

const char* end_of(std::string_view text) { return text.data() + text.size(); }

/// The parts are in order, and one that lies inside another comes after it.
std::vector<std::string_view> outermost(const std::vector<std::string_view>& parts) {
  std::vector<std::string_view> kept;
  for (const std::string_view part : parts) {
    if (kept.empty() || part.data() >= end_of(kept.back())) kept.push_back(part);
  }
  return kept;
}

bool is_inside(std::string_view text, const std::vector<std::string_view>& parts) {
  const auto after =
      std::ranges::upper_bound(parts, text.data(), {}, [](std::string_view part) { return part.data(); });
  return after != parts.begin() && end_of(text) <= end_of(*std::prev(after));
}

/// The size of the escape that starts the text, however many JSON strings deep, if it stands for a character that must
/// stay escaped. Else 0.
std::size_t size_of_separator(std::string_view text) {
  const std::size_t backslashes = std::min(text.find_first_not_of('\\'), text.size());
  if (backslashes == 0 || backslashes == text.size()) return backslashes;
  const std::string_view rest = text.substr(backslashes);
  if (rest.front() == 'u' && rest.size() >= 5) {
    const std::uint64_t unit = parse_unsigned(rest.substr(1, 4), 16).value_or(0);
    // An inner escape of a letter is part of the value, or a password in another alphabet would pass as separators.
    const bool may_be_bare =
        backslashes == 1 ? unit >= ' ' && unit != '"' && unit != '\\' : backslashes == 2 && unit > 0x7f;
    return may_be_bare ? 0 : backslashes + 5;
  }
  if (rest.front() == '/' && backslashes == 1) return 0;
  return backslashes + (std::string_view("nrtbf\"/").find(rest.front()) != std::string_view::npos ? 1 : 0);
}

/// Of a part with no separator, whose inner escapes are read as outer ones. Empty if it has half a surrogate pair.
std::string value_of(std::string_view part) {
  std::string quoted = "\"";
  std::ranges::unique_copy(part, std::back_inserter(quoted), [](char a, char b) { return a == '\\' && b == '\\'; });
  return string_in(quoted + '"');
}

class Masker {
 public:
  Masker(std::string_view body, const ModelReading& reading, StandIns& stand_ins)
      : body_(body), blobs_(reading.blobs), signed_parts_(outermost(reading.signed_parts)), stand_ins_(stand_ins) {}

  std::string_view text_of(const Hit& hit) const { return body_.substr(hit.begin, hit.end - hit.begin); }
  bool is_signed(std::string_view text) const { return is_inside(text, signed_parts_); }

  /// A model may write a value back in a string of any depth. So each line of it, and each part between quotes, has a
  /// stand-in of its own, and no value needs an escape.
  void swap(std::string_view text) {
    while (!text.empty()) {
      std::size_t size = 0;
      while (size < text.size() && size_of_separator(text.substr(size)) == 0) ++size;
      const std::string_view part = trim(text.substr(0, size));
      if (!part.empty()) {
        const std::string value = value_of(part);
        edits.push_back({part, value.empty() ? std::string(part.size(), '*') : stand_ins_.stand_in_for(value)});
        remember(value);
      }
      text.remove_prefix(size);
      text.remove_prefix(size_of_separator(text));
    }
  }

  void mask(const Hit& hit) {
    const std::string_view text = text_of(hit);
    const bool is_blob = is_inside(text, blobs_);
    if (hit.detector != nullptr && hit.filler == '*' && !is_blob) return swap_or_star(text);
    edits.push_back({text, std::string(text.size(), is_blob ? 'A' : hit.filler)});
  }

  /// Masks the values that this call has, and those that were restored, where no detector found them. False if there
  /// is no such place.
  bool mask_repeats(const std::vector<Hit>& masked) {
    std::vector<Secret> values = stand_ins_.returned();
    values.insert(values.end(), swapped_.begin(), swapped_.end());
    const std::size_t count = edits.size();
    for (const auto [text, quote] : repeats_in(body_, values)) {
      if (is_signed(text) || is_inside(text, blobs_)) continue;
      if (quote.empty()) {
        for (const std::string_view part : parts_outside(text, masked)) swap_or_star(part);
      } else if (parts_outside(text, masked) == std::vector{text}) {
        edits.push_back({text, std::string(quote).append(stand_ins_.stand_in_for(text)).append(quote)});
      }
    }
    return edits.size() > count;
  }

  std::vector<TextEdit> edits;

 private:
  /// The hits are in order, and do not overlap.
  std::vector<std::string_view> parts_outside(std::string_view text, const std::vector<Hit>& hits) const {
    std::vector<std::string_view> parts;
    auto begin = static_cast<std::size_t>(text.data() - body_.data());
    const std::size_t end = begin + text.size();
    for (auto hit = std::ranges::upper_bound(hits, begin, {}, &Hit::end); hit != hits.end() && hit->begin < end;
         ++hit) {
      if (begin < hit->begin) parts.push_back(body_.substr(begin, hit->begin - begin));
      begin = hit->end;
    }
    if (begin < end) parts.push_back(body_.substr(begin, end - begin));
    return parts;
  }

  void swap_or_star(std::string_view text) {
    if (edits.size() < max_edits) return swap(text);
    edits.push_back({text, std::string(text.size(), '*')});
  }

  void remember(std::string_view value) {
    if (swapped_.size() < max_remembered && std::ranges::count(swapped_, value, &Secret::reveal) == 0)
      swapped_.emplace_back(value);
  }

  std::string_view body_;
  const std::vector<std::string_view>& blobs_;
  std::vector<std::string_view> signed_parts_;
  StandIns& stand_ins_;
  std::vector<Secret> swapped_;
};

/// In order, with those that overlap joined. What overlaps a known secret is as irreversible as that is.
std::vector<Hit> joined(std::vector<Hit> hits) {
  std::ranges::sort(hits, {}, &Hit::begin);
  std::vector<Hit> kept;
  for (const Hit& hit : hits) {
    if (kept.empty() || hit.begin >= kept.back().end) {
      kept.push_back(hit);
      continue;
    }
    kept.back().end = std::max(kept.back().end, hit.end);
    if (hit.detector == nullptr) kept.back().detector = nullptr;
  }
  return kept;
}

}  // namespace

std::vector<TextEdit> masks_for(std::string_view body, const ModelReading& reading, const redaction::Matcher& matcher,
                                redaction::Treatment treatment, StandIns& stand_ins, redaction::Findings& findings) {
  Masker masker(body, reading, stand_ins);
  std::vector<Hit> to_mask;
  // In parts that stay in the processor's cache.
  for (std::size_t part = 0, begin = 0; begin < body.size(); ++part) {
    const std::size_t end = part < reading.message_ends.size() ? reading.message_ends[part] - body.data() : body.size();
    for (Hit hit : matcher.search(body.substr(begin, end - begin), treatment)) {
      hit.begin += begin;
      hit.end += begin;
      if (hit.detector != nullptr && masker.is_signed(masker.text_of(hit))) continue;
      const redaction::Finding finding = redaction::Matcher::finding_of(hit, treatment);
      findings.add(finding);
      if (finding.action == Action::mask) to_mask.push_back(hit);
    }
    begin = end;
  }
  matcher.search({}, treatment);  // Gives back the working memory of a large search.
  to_mask = joined(std::move(to_mask));
  for (const Hit& hit : to_mask) masker.mask(hit);
  if (treatment.detected == Action::mask && masker.mask_repeats(to_mask))
    findings.add({redaction::restored_value_detector, Action::mask});
  return std::move(masker.edits);
}

}  // namespace penstock::protocols
