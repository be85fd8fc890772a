#pragma once

#include <optional>
#include <string>

#include "proxy/http/body.hpp"
#include "proxy/http/message.hpp"

namespace penstock::pipeline {

/// A secret that lies across the edge of a byte range cannot be found in it. So the upstream is asked for a margin on
/// each side, which is cut off after the filter.
class WiderRange final : public http::Source {
 public:
  /// Changes the range of a GET. Several ranges, or a malformed one, become a request for all. A second call does
  /// nothing.
  void widen_request(http::RequestHead& request, std::uint64_t margin, bool is_credentialed);
  /// Whether the client had signed its range, and this is the upstream's no to the changed one. Anyone can claim to
  /// have signed, so only that shows it.
  bool is_refused_by(const http::ResponseHead& head);
  /// After such a refusal, makes the request what the client signed, to be sent again.
  bool restore_if_refused(http::RequestHead& request);
  /// Makes the final head fit what the client asked for, and gives the body to send.
  Result<http::Source*> narrow_response(http::ResponseHead& head, http::Source& filtered);

 private:
  /// With no `first`, `last` is the size of a suffix.
  struct Asked {
    std::optional<std::uint64_t> first;
    std::optional<std::uint64_t> last;
  };

  static std::optional<Asked> parse(std::string_view value);
  net::Task<Result<http::Chunk>> read() override;

  std::uint64_t margin_ = 0;
  std::optional<Asked> asked_;
  std::optional<http::Fields> as_signed_;
  bool is_refused_ = false;
  http::Source* source_ = nullptr;
  std::uint64_t to_skip_ = 0;
  std::uint64_t to_send_ = 0;
};

}  // namespace penstock::pipeline
