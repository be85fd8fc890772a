#include "proxy/pipeline/scan/message_scan.hpp"

namespace penstock::pipeline {

Result<redaction::Scanner::Output> MessageScan::feed(std::span<char> piece, Content content, bool ends_message) {
  if (!std::exchange(in_message_, !ends_message) || !message_) {
    message_.reset();
    if (const auto& latest = filter_.latest_matcher(); latest != matcher_) matcher_ = latest;
    message_.emplace(*matcher_, filter_.treatment(content));
  }
  const redaction::Scanner::Output output = message_->feed(piece, ends_message);
  if (Status clean = filter_.note_body(message_->findings()); !clean) return clean.error();
  for (const std::string_view text : {output.released, output.front}) {
    // It never masks, so it never writes.
    if (!text.empty()) across_.feed({const_cast<char*>(text.data()), text.size()}, false);
  }
  if (Status clean = filter_.note_body(across_.findings()); !clean) return clean.error();
  return output;
}

}  // namespace penstock::pipeline
