#pragma once

#include <memory>

#include "proxy/http/body.hpp"
#include "proxy/pipeline/scan/secret_filter.hpp"

namespace penstock::pipeline {

class CompressedBody;

/// Wraps a body in the plain or the compressed filter, as its head requires.
class FilteredBody {
 public:
  explicit FilteredBody(http::Source& source) : source_(source) {}

  /// Fails if the body is in a coding that cannot be read.
  Status open(const http::Head& head, SecretFilter& filter, Content content);

  /// In place of `open`: scans the bytes without decoding them.
  void open_as_it_is(const http::Head& head, SecretFilter& filter);
  /// In place of `open`, if the request `may_hold_a_login`.
  void open_login(const http::RequestHead& request, SecretFilter& filter, Content content, const Host& host);

  http::Source& source() { return filtered_ ? *filtered_ : source_; }
  /// Null unless it is compressed and filtered.
  CompressedBody* compressed() { return compressed_; }

 private:
  http::Source& source_;
  std::unique_ptr<http::Source> filtered_;
  CompressedBody* compressed_ = nullptr;
};

}  // namespace penstock::pipeline
