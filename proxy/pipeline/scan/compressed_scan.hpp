#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "proxy/http/codings/decoder.hpp"
#include "proxy/pipeline/scan/secret_filter.hpp"

namespace penstock::pipeline {

/// Scans a compressed body twice, decoded and raw, and reports how many raw bytes both scans have passed. No I/O.
class CompressedScan {
 public:
  /// With `by_message`, nothing is held wherever the decoder is complete.
  CompressedScan(std::unique_ptr<http::codings::Decoder> decoder, const SecretFilter& filter, Content content,
                 bool by_message);

  /// Call it with each chunk, before decoding that chunk.
  void scan_raw(std::span<char> chunk, bool last);
  /// Decodes and scans a little, as Decoder::decode does. Unless `by_message`, it gives the masked text, which is
  /// valid until this thread's next step.
  Result<redaction::Scanner::Output> step(std::string_view& input);
  /// After a silence, or at the end. Gives the text that was held.
  std::string_view release();

  const http::codings::Decoder& decoder() const { return *decoder_; }
  std::uint64_t cleared() const;
  bool is_holding() const { return cleared() < decoder_->settled() || text_.holding(); }

  /// Whether there is a finding that must be masked or blocked.
  bool is_dirty() const;
  /// Whether decoding, masking and encoding again would remove the findings.
  bool can_be_masked() const { return can_mask_ && !text_.must_cut(); }
  /// The findings. Those that make `is_dirty` true are given this action.
  redaction::Findings findings(redaction::Action action) const;

 private:
  /// The body's first `taken` bytes decode to no more than `decoded` bytes.
  struct Mark {
    std::uint64_t taken;
    std::uint64_t decoded;
  };

  void clear_text(std::size_t size);

  std::unique_ptr<http::codings::Decoder> decoder_;
  redaction::Scanner text_;
  redaction::Scanner raw_;
  bool can_mask_;
  bool by_message_;
  std::vector<Mark> marks_;  // Not yet cleared, so at most one for each byte that the scanner holds.
  std::uint64_t text_cleared_ = 0;
  std::uint64_t cleared_by_text_ = 0;
  std::uint64_t cleared_by_raw_ = 0;
};

}  // namespace penstock::pipeline
