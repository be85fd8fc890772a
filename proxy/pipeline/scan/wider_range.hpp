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
  /// Changes the request's range, if it has one. Several ranges, or a malformed one, become a request for all.
  void widen_request(http::RequestHead& request, std::uint64_t margin);
  /// Whether the response may mean that the client had signed the range.
  bool was_refused(const http::ResponseHead& head) const;
  /// Puts back what the client wrote.
  void restore(http::RequestHead& request);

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

  std::optional<http::Fields> as_written_;
  std::optional<Asked> asked_;
  http::Source* source_ = nullptr;
  std::uint64_t to_skip_ = 0;
  std::uint64_t to_send_ = 0;
};

}  // namespace penstock::pipeline
