#include "policy/redaction/matcher.hpp"

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "policy/base/text.hpp"
#include "policy/redaction/clean_texts.hpp"
#include "policy/redaction/decoders/encoded_runs.hpp"
#include "policy/redaction/decoders/unescaper.hpp"
#include "policy/redaction/decoders/wide_text.hpp"
#include "policy/redaction/decoders/wrapped_base64.hpp"
#include "policy/redaction/detector_set.hpp"
#include "policy/redaction/detectors/catalogue.hpp"
#include "policy/redaction/lanes.hpp"

namespace penstock::redaction {
namespace {

constinit const Hits no_hits;
constexpr OpenSecret nothing_open;
constinit std::atomic<std::uint64_t> last_serial = 0;

std::string_view without_ending(std::string_view text, std::string_view bytes) {
  return text.substr(0, text.find_last_not_of(bytes) + 1);
}

/// Stars in place of a bare number, or of some of its digits, would not be JSON.
bool may_be_json_number(std::string_view text, const Hit& hit) {
  constexpr std::string_view of_number = "0123456789+-.eE";
  constexpr std::string_view of_space = " \t\r\n";
  constexpr std::size_t reach = 256;
  if (!std::all_of(text.data() + hit.begin, text.data() + hit.end, is_digit)) return false;
  const std::string_view before =
      without_ending(without_ending(last_bytes(text.substr(0, hit.begin), reach), of_number), of_space);
  if (before.ends_with(':')) return without_ending(before.substr(0, before.size() - 1), of_space).ends_with('"');
  const std::string_view after = text.substr(hit.end, reach);
  const std::size_t end = after.find_first_not_of(of_number);
  return (before.ends_with('[') || before.ends_with(',')) && end != std::string_view::npos &&
         end == after.find_first_of(",] \t\r\n");
}

/// The memory of one thread's searches.
struct Workspace {
  static constexpr std::size_t max_kept_text_size = 256 * 1024;

  std::size_t text_size = 0;
  Hits hits;
  Unescaper unescaper;
  std::vector<Run> runs;
  std::vector<Run> joined_runs;
  std::vector<EncodedText> encoded_texts;
  std::vector<WideText> wide_texts;
  WrappedBase64 wrapped;
  std::string decoded;
  Unescaper decoded_unescaper;
  Unescaper url_unescaper{Unescaper::Percent::keep};

  std::span<Hit> hits_from(std::size_t first) { return std::span(hits).subspan(first); }

  void find_in_wide_texts(const Matcher::Parts& parts, std::string_view text) {
    find_wide_texts(text, wide_texts);
    for (const WideText& wide : wide_texts) {
      const std::size_t first = hits.size();
      wide.narrow(text, decoded);
      parts.literals->find(decoded_unescaper.unescape(decoded), *parts.filter, hits);
      for (Hit& hit : hits_from(first)) decoded_unescaper.to_written(hit);
      if (decoded_unescaper.saw_escape()) parts.literals->find(decoded, *parts.filter, hits);
      wide.to_written(hits, first);
    }
  }

  void detect_in_encoded_texts(const DetectorSet& detectors, std::string_view text, std::span<const Run> its_runs,
                               const OpenSecret& open) {
    find_encoded_texts(text, its_runs, encoded_texts);
    for (const EncodedText& encoded : encoded_texts) {
      const std::size_t first = hits.size();
      encoded.decode(text, decoded);
      const std::string_view plain = decoded_unescaper.unescape(decoded);
      OpenSecret inside;
      if (open.is_encoded && open.offset >= encoded.begin && encoded.to_decoded(open.offset) < decoded.size()) {
        inside = open;
        inside.offset = decoded_unescaper.to_plain(encoded.to_decoded(open.offset));
      }
      detectors.find(plain, inside, hits);
      for (Hit& hit : hits_from(first)) {
        decoded_unescaper.to_written(hit);
        encoded.to_written(hit);
      }
    }
  }

  /// Takes the open secret if it lies in wrapped lines, where one line alone could be misread.
  void find_in_wrapped(const Matcher::Parts& parts, Treatment treatment, std::string_view text, OpenSecret& open) {
    const std::string_view joined = wrapped.join(text, runs);
    if (joined.empty()) return;
    const std::size_t first = hits.size();
    if (treatment.known != Action::none) parts.literals->find(joined, *parts.filter, hits);
    if (treatment.detected != Action::none) {
      OpenSecret inside;
      if (const auto offset = wrapped.to_joined(open.offset); offset && open.is_encoded) {
        inside = std::exchange(open, {});
        inside.offset = *offset;
      }
      find_runs(joined, min_run_size, joined_runs);
      detect_in_encoded_texts(*parts.detectors, joined, joined_runs, inside);
    }
    wrapped.to_written(hits, first);
  }

  /// A password in a URL escapes the very bytes that would end it, so it has its shape only with its percent escapes.
  void detect_in_urls(const DetectorSet& detectors, std::string_view text) {
    const auto first = std::ssize(hits);
    detectors.find(url_unescaper.unescape(text), {}, hits);
    for (Hit& hit : hits_from(first)) url_unescaper.to_written(hit);
    const auto has_no_percent_escape = [&](const Hit& hit) {
      const std::string_view written = text.substr(hit.begin, hit.end - hit.begin);
      decoded_unescaper.unescape(written);
      return !decoded_unescaper.saw_percent_escape();
    };
    hits.erase(std::remove_if(hits.begin() + first, hits.end(), has_no_percent_escape), hits.end());
  }

  /// A detector's guess must leave JSON whole: it spares bare quotes, and what lies between two strings.
  void spare_quotes(std::string_view text) {
    for (std::size_t index = 0; index < hits.size(); ++index) {
      const Hit hit = hits[index];
      if (hit.detector == nullptr) continue;
      const std::string_view head = text.substr(0, hit.end);
      const std::size_t quote = find_bare_quote(head, hit.begin);
      if (quote == head.size()) continue;
      hits[index].end = quote;
      const std::size_t next = head.find_first_not_of(" \t\r\n", quote + 1);
      if (next == std::string_view::npos) continue;
      const bool closes = std::string_view(",:]}").find(head[next]) != std::string_view::npos;
      const std::size_t rest = (closes ? find_bare_quote(head, next) : quote) + 1;
      if (rest < hit.end) hits.push_back({rest, hit.end, hit.proof_end, hit.detector});
    }
    std::erase_if(hits, [](const Hit& hit) { return hit.begin == hit.end; });
  }

  static std::size_t find_bare_quote(std::string_view text, std::size_t at) {
    while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
    return std::min(at, text.size());
  }
};

/// The treatment is narrowed. To pass the open secret by value would take a tenth of a short text's time.
const Hits& search_for(const Matcher::Parts& parts, Treatment treatment, std::string_view text,
                       const OpenSecret& open_as_written = nothing_open) {
  // Undoing an encoding only shortens a text, so the least sizes hold for it as written.
  const bool knows = treatment.known != Action::none && text.size() >= min_traffic_secret_size;
  const bool detects = treatment.detected != Action::none &&
                       (text.size() >= parts.detectors->least_size() || open_as_written.detector != nullptr);
  if (!knows && !detects) return no_hits;

  thread_local Workspace work;
  if (std::exchange(work.text_size, text.size()) > Workspace::max_kept_text_size) work = {};
  work.text_size = text.size();
  Hits& hits = work.hits;
  hits.clear();

  const std::string_view plain = work.unescaper.unescape(text);
  OpenSecret open = open_as_written;
  if (open.detector != nullptr) open.offset = work.unescaper.to_plain(open.offset);
  find_runs(plain, detects ? min_run_size : WrappedBase64::min_width, work.runs);
  if (!work.runs.empty()) work.find_in_wrapped(parts, treatment, plain, open);
  if (knows) {
    parts.literals->find(plain, *parts.filter, hits);
    work.find_in_wide_texts(parts, plain);
  }
  if (detects) {
    parts.detectors->find(plain, open.is_encoded ? nothing_open : open, hits);
    if (!work.runs.empty()) work.detect_in_encoded_texts(*parts.detectors, plain, work.runs, open);
  }
  if (work.unescaper.saw_escape()) {
    for (Hit& hit : hits) work.unescaper.to_written(hit);
    const std::size_t first = hits.size();
    // A stray backslash or percent sign may have swallowed the start of a secret.
    if (knows) parts.literals->find(text, *parts.filter, hits);
    if (detects && work.unescaper.saw_percent_escape()) work.detect_in_urls(*parts.detectors, text);
    for (Hit& hit : work.hits_from(first)) work.unescaper.widen(hit);
  }
  if (!hits.empty()) work.spare_quotes(text);
  for (Hit& hit : hits) {
    if (hit.detector != nullptr && may_be_json_number(text, hit)) hit.filler = '9';
  }
  return hits;
}

}  // namespace

Matcher::Matcher(Parts parts) : parts_(std::move(parts)), serial_(++last_serial) {}

const Hits& Matcher::search_whole(std::string_view text, Treatment treatment) const {
  treatment = narrowed(treatment);
  if (text.size() > CleanTexts::max_size) return search_for(parts_, treatment, text);
  thread_local const auto clean = std::make_unique<CleanTexts>();
  const CleanTexts::Key key(
      text, 4 * serial_ + (treatment.known != Action::none ? 2 : 0) + (treatment.detected != Action::none ? 1 : 0));
  if (clean->has(key)) return no_hits;
  const Hits& hits = search_for(parts_, treatment, text);
  if (hits.empty()) clean->add(key);
  return hits;
}

const Hits& Matcher::search(std::string_view text, Treatment treatment, OpenSecret open) const {
  return search_for(parts_, narrowed(treatment), text, open);
}

Finding Matcher::finding_of(const Hit& hit, Treatment treatment) {
  if (hit.detector == nullptr) return {known_secret_detector, treatment.known};
  return {hit.detector->name, treatment.detected, {hit.detector->hosts.begin(), hit.detector->hosts.size()}};
}

bool Matcher::screen(std::span<char> text, Treatment treatment, Findings& findings) const {
  const Hits& hits = search_whole({text.data(), text.size()}, treatment);
  for (const Hit& hit : hits) {
    const Finding finding = finding_of(hit, treatment);
    findings.add(finding);
    if (finding.action == Action::mask) std::fill(text.data() + hit.begin, text.data() + hit.end, hit.filler);
  }
  return !hits.empty();
}

bool Matcher::find(std::string_view text, Findings& findings) const {
  constexpr Treatment treatment = Treatment::text(Action::log);
  const Hits& hits = search_whole(text, treatment);
  for (const Hit& hit : hits) findings.add(finding_of(hit, treatment));
  return !hits.empty();
}

std::string Matcher::masked_for_log(std::string_view text) const {
  std::string masked(text);
  for (const Hit& hit : search_whole(text, Treatment::text(Action::mask))) {
    std::fill(masked.data() + hit.begin, masked.data() + hit.end, hit.filler);
  }
  for (const Secret& secret : parts_.short_secrets) {
    for (auto at = text.find(secret.reveal()); at != std::string_view::npos; at = text.find(secret.reveal(), at + 1)) {
      std::fill_n(masked.data() + at, secret.size(), '*');
    }
  }
  return masked;
}

std::size_t Matcher::longest_match() const {
  // Room for base64 with every digit escaped.
  return (parts_.longest_secret * 4 + 2) / 3 * Unescaper::max_growth;
}

}  // namespace penstock::redaction
