#include "policy/redaction/matcher.hpp"

#include <algorithm>

#include "policy/types/text.hpp"

namespace penstock::redaction {
namespace {

/// The proxy itself respells text before it is masked: it lowers a host name, and escapes what a message quotes.
std::vector<Secret> with_own_spellings(std::vector<Secret> secrets) {
  const auto fits_a_host = [](char c) { return is_letter(c) || is_digit(c) || c == '-' || c == '_' || c == '.'; };
  for (std::size_t index = secrets.size(); index-- > 0;) {
    const std::string_view text = secrets[index].reveal();
    if (const std::string escaped = printable(text); escaped != text) secrets.emplace_back(escaped);
    if (!std::all_of(text.begin(), text.end(), fits_a_host)) continue;
    if (const std::string lowered = lower_case(text); lowered != text) secrets.emplace_back(lowered);
  }
  return secrets;
}

}  // namespace

Matcher::Matcher(const std::vector<Secret>& secrets) : literals_(with_own_spellings(secrets)) {
  for (const Secret& secret : secrets) {
    if (secret.size() > 0 && secret.size() < min_traffic_secret_size) short_secrets_.push_back(secret);
  }
}

bool Matcher::find(std::string_view text, Findings& findings) const {
  if (!LiteralSet::Search(literals_, text).next()) return false;
  findings.add({known_secret_detector});
  return true;
}

bool Matcher::mask(std::span<char> text, Findings& findings) const {
  LiteralSet::Search search(literals_, {text.data(), text.size()});
  const auto first = search.next();
  if (!first) return false;
  findings.add({known_secret_detector});

  // Overlapping matches grow one run, which is overwritten only once the search has left it behind.
  LiteralSet::Match run = *first;
  const auto overwrite_run = [&] { std::fill(text.data() + run.begin, text.data() + run.end, '*'); };
  while (const auto match = search.next()) {
    if (match->end <= run.begin) {
      overwrite_run();
      run.end = match->end;
    }
    run.begin = std::min(run.begin, match->begin);
  }
  overwrite_run();
  return true;
}

std::string Matcher::masked_for_log(std::string_view text) const {
  std::string masked(text);
  Findings unused;
  mask(masked, unused);
  for (const Secret& secret : short_secrets_) {
    for (auto at = text.find(secret.reveal()); at != std::string_view::npos; at = text.find(secret.reveal(), at + 1)) {
      std::fill_n(masked.data() + at, secret.size(), '*');
    }
  }
  return masked;
}

Matcher::Crossing Matcher::find_across(std::string_view text, std::size_t offset, Findings& findings) const {
  Crossing crossing;
  LiteralSet::Search search(literals_, text);
  for (auto match = search.next(); match && match->end > offset; match = search.next()) {
    if (match->begin >= offset) continue;
    crossing.before = std::max(crossing.before, offset - match->begin);
    crossing.after = std::max(crossing.after, match->end - offset);
    findings.add({known_secret_detector});
  }
  return crossing;
}

}  // namespace penstock::redaction
