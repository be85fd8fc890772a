#pragma once

#include <memory>

#include "proxy/http/body.hpp"
#include "proxy/pipeline/screen.hpp"

namespace penstock::pipeline {

class CodedBody;

/// Puts a body behind the kind of screen that its head calls for, if any.
class ScreenedBody {
 public:
  explicit ScreenedBody(http::Source& source) : source_(source) {}

  /// Fails if the body is in a coding that cannot be read.
  Status open(const http::Head& head, Screen& screen, Nature nature);

  http::Source& source() { return screened_ ? *screened_ : source_; }
  /// Null unless it is compressed and screened.
  CodedBody* coded() { return coded_; }

 private:
  http::Source& source_;
  std::unique_ptr<http::Source> screened_;
  CodedBody* coded_ = nullptr;
};

}  // namespace penstock::pipeline
