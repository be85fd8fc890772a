#include "policy/redaction/scanner.hpp"

#include <algorithm>

namespace penstock::redaction {
namespace {

constexpr bool ends_run(char c) { return static_cast<unsigned char>(c - '!') > '~' - '!'; }

std::string_view last_bytes(std::string_view text, std::size_t count) {
  return text.substr(text.size() - std::min(text.size(), count));
}

/// How many printable non-space bytes the text ends with.
std::size_t trailing_run(std::string_view text) {
  // Base64 and compact JSON are one long run. Compilers vectorise a block with no early exit.
  constexpr std::size_t block_size = 32;
  std::size_t start = text.size();
  for (; start >= block_size; start -= block_size) {
    const char* block = text.data() + start - block_size;
    unsigned char ended = 0;
    for (std::size_t i = 0; i < block_size; ++i) ended |= static_cast<unsigned char>(ends_run(block[i]));
    if (ended != 0) break;
  }
  while (start > 0 && !ends_run(text[start - 1])) --start;
  return text.size() - start;
}

}  // namespace

Scanner::Scanner(const Matcher& matcher, Action action)
    : matcher_(&matcher), action_(matcher.longest_match() == 0 ? Action::none : action) {}

Scanner::Output Scanner::feed(std::span<char> chunk, bool last) {
  const std::string_view text(chunk.data(), chunk.size());
  if (cut_) return cut();
  if (action_ == Action::none) return {.front = text};

  const Matcher::Crossing crossing = find_across_seam(text);
  if (!last) remember(text);
  if (action_ == Action::log) {
    matcher_->find(text, findings_);
    return {.front = text};
  }

  // Measured before masking, which would make it depend on what matched.
  const std::size_t hold = last ? 0 : size_to_hold(text);
  if (action_ == Action::block) {
    if (matcher_->find(text, findings_) || crossing.before > 0) return cut();
  } else {
    if (crossing.before > held_.size()) return cut();
    matcher_->mask(chunk, findings_);
    std::fill_n(held_.rbegin(), crossing.before, '*');
    std::fill_n(chunk.begin(), crossing.after, '*');
  }
  return give_out(text, hold);
}

std::string_view Scanner::release() { return give_out({}, 0).released; }

Matcher::Crossing Scanner::find_across_seam(std::string_view chunk) {
  const std::size_t seam = recent_.size();
  if (seam == 0) return {};
  recent_ += chunk.substr(0, matcher_->longest_match() - 1);
  const Matcher::Crossing crossing = matcher_->find_across(recent_, seam, findings_);
  recent_.resize(seam);
  return crossing;
}

void Scanner::remember(std::string_view chunk) {
  const std::size_t wanted = matcher_->longest_match() - 1;
  recent_ += last_bytes(chunk, wanted);
  if (recent_.size() > wanted) recent_.erase(0, recent_.size() - wanted);
}

std::size_t Scanner::size_to_hold(std::string_view chunk) const {
  const std::size_t run = trailing_run(last_bytes(chunk, max_held));
  return run == chunk.size() ? std::min(held_.size() + run, max_held) : run;
}

Scanner::Output Scanner::give_out(std::string_view chunk, std::size_t hold) {
  const std::string_view tail = last_bytes(chunk, hold);
  const std::size_t release_size = held_.size() - (hold - tail.size());
  released_.assign(held_, 0, release_size);
  held_.erase(0, release_size);
  held_ += tail;
  return {.released = released_, .front = chunk.substr(0, chunk.size() - tail.size())};
}

Scanner::Output Scanner::cut() {
  cut_ = true;
  held_.clear();
  return {.must_cut = true};
}

}  // namespace penstock::redaction
