#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "policy/base/error.hpp"

namespace penstock::protocols {

/// Takes the tools that are not permitted out of the `tools/list` results in a reply, and changes no other byte. A
/// result is known by its shape, as a resumed stream replays answers to requests that it never carried. The outcome
/// does not depend on how the bytes are cut.
class ListingFilter {
 public:
  enum class Format { json, event_stream };
  using Permits = std::function<bool(std::string_view tool)>;

  /// It holds at most `max_held` bytes: of a JSON reply, or of one event.
  ListingFilter(Format format, Permits permits, std::size_t max_held)
      : format_(format), permits_(std::move(permits)), max_held_(max_held) {}

  /// Both append to `out` what may go on. An event does as soon as it is whole.
  Status feed(std::string_view bytes, std::string& out);
  Status finish(std::string& out);

  std::size_t footprint() const { return held_.capacity() + data_.capacity() + other_lines_.capacity(); }

 private:
  Status hold(std::string_view bytes);
  Status end_line(std::string& out);
  Status end_event(std::string& out);
  Result<std::string> filtered(std::string_view text) const;

  Format format_;
  Permits permits_;
  std::size_t max_held_;
  std::string held_;            // In a stream: an event from its first data line, and the line being read.
  std::size_t line_start_ = 0;  // In held_.
  std::string data_;            // These two are the held lines, sorted.
  std::string other_lines_;
  bool at_first_line_ = true;
  bool after_cr_ = false;
};

}  // namespace penstock::protocols
