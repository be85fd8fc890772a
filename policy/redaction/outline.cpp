#include "policy/redaction/outline.hpp"

#include <bit>
#include <bitset>
#include <map>
#include <string>

#include <re2/re2.h>

#include "policy/base/text.hpp"

namespace penstock::redaction {
namespace {

bool skip(std::string_view& rest, std::string_view start) {
  if (!rest.starts_with(start)) return false;
  rest.remove_prefix(start.size());
  return true;
}

/// RE2 says what a class or an escape means, so that the two cannot disagree.
std::bitset<256> bytes_matching(std::string_view expression) {
  thread_local std::map<std::string, std::bitset<256>> answers;  // No more than the catalogue has classes.
  const auto [answer, is_new] = answers.try_emplace(std::string(expression));
  if (is_new) {
    const RE2 compiled(answer->first, RE2::Latin1);
    for (int byte = 0; byte < 256; ++byte) {
      answer->second[byte] = RE2::FullMatch(std::string(1, static_cast<char>(byte)), compiled);
    }
  }
  return answer->second;
}

}  // namespace

Outline::Outline(std::string_view pattern) : ends_(choice(pattern, 1)), size_(std::countr_zero(ends_)) {
  for (std::size_t byte = 0; byte < offsets_of_.size(); ++byte) {
    for (Offsets offsets = offsets_of_[byte]; offsets != 0; offsets &= offsets - 1) {
      classes_[std::countr_zero(offsets)] |= byte_classes[byte % byte_classes.size()];
    }
  }
}

bool Outline::reaches_needed(std::string_view text) const {
  if (!needed_ || text.substr(0, size_).find(*needed_) != std::string_view::npos) return true;
  for (std::size_t at = size_; at < max_size; ++at) {
    if (!allows(text, at)) return false;
    if (text[at] == *needed_) break;
  }
  return true;
}

Outline::Offsets Outline::choice(std::string_view& rest, Offsets starts) {
  const std::optional<char> needed_before = needed_;
  Offsets ends = 0;
  int branches = 0;
  do {
    Offsets reached = starts;
    while (!rest.empty() && rest[0] != '|' && rest[0] != ')') reached = repeat(rest, reached);
    ends |= reached;
    ++branches;
  } while (skip(rest, "|"));
  if (branches > 1) needed_ = needed_before;
  return ends;
}

Outline::Offsets Outline::repeat(std::string_view& rest, Offsets starts) {
  const std::string_view repeated = rest;
  const std::optional<char> needed_before = needed_;
  Offsets reached = atom(rest, starts);
  std::string_view counts = "1";
  if (skip(rest, "{")) {
    counts = take_until(rest, '}');
  } else if (skip(rest, "?")) {
    counts = "0,1";
  } else if (skip(rest, "*")) {
    counts = "0,";
  } else if (skip(rest, "+")) {
    counts = "1,";
  }
  const bool is_open = counts.ends_with(',');
  const std::uint64_t fewest = parse_unsigned(take_until(counts, ',')).value_or(0);
  const std::uint64_t most = parse_unsigned(counts).value_or(is_open ? fewest + max_size : fewest);
  Offsets ends = fewest == 0 ? starts : 0;
  for (std::uint64_t count = 1; reached != 0; ++count) {
    if (count >= fewest) ends |= reached;
    if (count >= most) break;
    std::string_view again = repeated;
    reached = atom(again, reached);
  }
  if (fewest == 0) needed_ = needed_before;
  return ends;
}

Outline::Offsets Outline::atom(std::string_view& rest, Offsets starts) {
  if (skip(rest, "(?:") || skip(rest, "(")) {
    const Offsets ends = choice(rest, starts);
    skip(rest, ")");
    return ends;
  }
  const auto size_at = [&](std::size_t at) -> std::size_t { return rest[at] == '\\' ? 2 : 1; };
  std::size_t size = size_at(0);
  if (rest[0] == '[') {
    while (rest[size] != ']') size += size_at(size);
    ++size;
  }
  const std::string_view expression = rest.substr(0, size);
  rest.remove_prefix(size);
  return one_byte(expression, starts);
}

Outline::Offsets Outline::one_byte(std::string_view expression, Offsets starts) {
  if (expression.size() == 1 && expression != ".") {
    offsets_of_[static_cast<std::uint8_t>(expression[0])] |= starts;
    needed_ = expression[0];
  } else {
    const std::bitset<256> bytes = bytes_matching(expression);
    for (std::size_t byte = 0; byte < bytes.size(); ++byte) offsets_of_[byte] |= bytes[byte] ? starts : 0;
  }
  return starts << 1U;
}

}  // namespace penstock::redaction
