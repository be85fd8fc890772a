#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/redaction/matcher.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/codings/coding.hpp"
#include "proxy/http/message.hpp"

namespace penstock::pipeline {

/// Passes a body on, and keeps its start for the audit log: `max_body` bytes, and enough more to see the end of a
/// secret that lies across the cut. It decodes only when asked for the record, so it never holds a decoder's window.
class BodySample final : public http::Source {
 public:
  /// The margin, and a block of compressed data.
  static constexpr std::size_t usual_overhead = 140 * 1024;

  BodySample(http::Source& source, const http::Head& head, std::size_t max_body, const redaction::Matcher& secrets);

  net::Task<Result<http::Chunk>> read() override;

  /// Appends `opening` and the masked JSON object, unless no byte came. The source may be gone by now.
  void append_to(std::string& out, std::string_view opening, const redaction::Matcher& secrets) const;

 private:
  struct Text {
    std::string bytes;
    bool is_whole;
  };

  std::optional<Text> decoded() const;

  http::Source& source_;
  std::optional<http::codings::Coding> coding_;  // Unset: it cannot be decoded.
  std::size_t max_body_;
  std::size_t margin_;
  std::string kept_;
  bool overflowed_ = false;
  bool ended_ = false;
};

}  // namespace penstock::pipeline
