#include "policy/protocols/model/masking.hpp"

#include <algorithm>
#include <cstring>

#include "policy/base/text.hpp"

namespace penstock::protocols {
namespace {

using redaction::Action;
using redaction::Hit;

constexpr std::size_t max_edits = 65536;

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
    return backslashes == 1 && unit >= ' ' && unit != '"' && unit != '\\' ? 0 : backslashes + 5;
  }
  if (rest.front() == '/' && backslashes == 1) return 0;
  return backslashes + (std::string_view("nrtbf\"/").find(rest.front()) != std::string_view::npos ? 1 : 0);
}

/// For each byte of valid JSON, whether it is in a string and starts a character or an escape.
std::vector<bool> starts_in_strings(std::string_view json) {
  std::vector<bool> starts(json.size());
  bool is_in_a_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    starts[at] = is_in_a_string;
    if (json[at] == '"') is_in_a_string = !is_in_a_string;
    if (json[at] == '\\') at += json[at + 1] == 'u' ? 5 : 1;
  }
  return starts;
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
        const std::string value = string_in('"' + std::string(part) + '"');
        edits.push_back({part, value.empty() ? std::string(part.size(), '*') : stand_ins_.stand_in_for(value)});
      }
      text.remove_prefix(size);
      text.remove_prefix(size_of_separator(text));
    }
  }

  void mask(const Hit& hit) {
    const std::string_view text = text_of(hit);
    const bool is_blob = is_inside(text, blobs_);
    if (hit.detector != nullptr && hit.filler == '*' && !is_blob && edits.size() < max_edits) return swap(text);
    edits.push_back({text, std::string(text.size(), is_blob ? 'A' : hit.filler)});
  }

  /// A short word could be part of the API's own vocabulary.
  bool swap_wherever_found(std::string_view value, const std::vector<Hit>& masked) {
    const auto is_word = [](char c) { return is_letter(c) || is_digit(c); };
    const bool is_ordinary = value.size() < 20 && std::ranges::none_of(value, is_digit) &&
                             std::ranges::all_of(value, [](char c) { return is_letter(c) || c == '_'; });
    if (value.size() < 6 || is_ordinary || std::ranges::none_of(value, is_word)) return false;
    const std::size_t count = edits.size();
    for (std::string_view rest = body_; edits.size() < max_edits;) {
      const auto* found = static_cast<const char*>(::memmem(rest.data(), rest.size(), value.data(), value.size()));
      if (found == nullptr) break;
      const std::string_view text(found, value.size());
      rest = {end_of(text), end_of(body_)};
      const auto offset = static_cast<std::size_t>(found - body_.data());
      const auto next = std::ranges::upper_bound(masked, offset, {}, &Hit::end);
      const bool is_masked = next != masked.end() && next->begin < offset + value.size();
      if (is_masked || !starts_in_a_string(offset)) continue;
      const bool is_inside_a_word = value.size() < 12 && !rest.empty() && is_word(rest.front());
      if (!is_inside_a_word && !is_signed(text) && !is_inside(text, blobs_)) swap(text);
    }
    return edits.size() > count;
  }

  std::vector<TextEdit> edits;

 private:
  bool starts_in_a_string(std::size_t offset) {
    if (starts_.empty()) starts_ = starts_in_strings(body_);
    return starts_[offset];
  }

  std::string_view body_;
  std::vector<bool> starts_;  // Made when first needed, since few calls hold a restored value.
  const std::vector<std::string_view>& blobs_;
  std::vector<std::string_view> signed_parts_;
  StandIns& stand_ins_;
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
  if (treatment.detected != Action::mask) return std::move(masker.edits);
  for (const Secret& value : stand_ins.returned()) {
    if (masker.swap_wherever_found(value.reveal(), to_mask))
      findings.add({redaction::restored_value_detector, Action::mask});
  }
  return std::move(masker.edits);
}

}  // namespace penstock::protocols
