#include "proxy/pipeline/scan/compressed_scan.hpp"

#include <algorithm>

namespace penstock::pipeline {
namespace {

using redaction::Action;
using redaction::Finding;

constexpr std::size_t step_size = 64 * 1024;

bool alters(const Finding& finding) { return finding.action != Action::log; }

}  // namespace

CompressedScan::CompressedScan(std::unique_ptr<http::codings::Decoder> decoder, const SecretFilter& filter,
                               Content content, bool by_message)
    : decoder_(std::move(decoder)),
      text_(filter.new_scanner(content)),
      raw_(filter.new_scanner(filter.treatment(content).in_binary())),
      can_mask_(filter.action() == Action::mask && content != Content::unmaskable),
      by_message_(by_message) {}

void CompressedScan::scan_raw(std::span<char> chunk, bool last) {
  const redaction::Scanner::Output output = raw_.feed(chunk, last);
  cleared_by_raw_ += output.released.size() + output.front.size();
}

Result<redaction::Scanner::Output> CompressedScan::step(std::string_view& input) {
  thread_local std::vector<char> room(step_size);
  const Result<std::span<char>> text = decoder_->decode(input, room);
  if (!text) return text.error();
  if (marks_.empty() || marks_.back().decoded != decoder_->decoded()) marks_.push_back({0, decoder_->decoded()});
  marks_.back().taken = decoder_->settled();
  const redaction::Scanner::Output output = text->empty() ? redaction::Scanner::Output() : text_.feed(*text, false);
  clear_text(output.released.size() + output.front.size());
  if (!by_message_ || !decoder_->is_complete()) return output;
  clear_text(text_.release().size());
  return redaction::Scanner::Output();
}

std::string_view CompressedScan::release() {
  cleared_by_raw_ += raw_.release().size();
  const std::string_view held = text_.release();
  clear_text(held.size());
  return held;
}

void CompressedScan::clear_text(std::size_t size) {
  text_cleared_ += size;
  const auto rest = std::ranges::find_if(marks_, [this](const Mark& mark) { return mark.decoded > text_cleared_; });
  if (rest != marks_.begin()) cleared_by_text_ = std::prev(rest)->taken;
  marks_.erase(marks_.begin(), rest);
}

// Compressed data may end in printable bytes by chance, and an event must not wait for that.
std::uint64_t CompressedScan::cleared() const {
  return decoder_->is_in_metadata() ? std::min(cleared_by_text_, cleared_by_raw_) : cleared_by_text_;
}

bool CompressedScan::is_dirty() const { return raw_.must_cut() || std::ranges::any_of(text_.findings(), alters); }

redaction::Findings CompressedScan::findings(Action action) const {
  redaction::Findings all;
  const auto add = [&](Finding finding) {
    if (alters(finding)) finding.action = action;
    all.add(finding);
  };
  for (const Finding& finding : text_.findings()) add(finding);
  for (const Finding& finding : raw_.findings()) {
    // Text that does not compress is stored as it is, so both scanners see it.
    if (alters(finding) || std::ranges::count(text_.findings(), finding.detector, &Finding::detector) == 0)
      add(finding);
  }
  return all;
}

}  // namespace penstock::pipeline
