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

  /// A long message whose first bytes, this many, name no `tools` is not a list.
  static constexpr std::size_t telling_size = 64 * 1024;

  /// It holds at most `max_held` bytes: of a JSON reply, or of one event. With `expects_list`, it holds each whole.
  ListingFilter(Format format, Permits permits, std::size_t max_held, bool expects_list = true)
      : format_(format), permits_(std::move(permits)), max_held_(max_held), expects_list_(expects_list) {}

  /// Both append to `out` what may go on. An event does as soon as it is whole.
  Status feed(std::string_view bytes, std::string& out);
  Status finish(std::string& out);

  /// Whether all that it has given out is whole events.
  bool is_between_events() const { return !is_within_event_; }
  std::size_t footprint() const { return held_.capacity() + data_.capacity() + other_lines_.capacity(); }

 private:
  Status hold(std::string_view bytes, std::string& out);
  bool is_plainly_no_list() const;
  Status end_line(std::string& out);
  Status end_event(std::string& out);
  Result<std::string> filtered(std::string_view text) const;

  Format format_;
  Permits permits_;
  std::size_t max_held_;
  bool expects_list_;
  std::string held_;            // In a stream: an event from its first data line, and the line being read.
  std::size_t line_start_ = 0;  // In held_.
  std::string data_;            // These two are the held lines, sorted.
  std::string other_lines_;
  bool at_first_line_ = true;
  bool after_cr_ = false;
  bool is_within_line_ = false;
  bool is_within_event_ = false;
  bool is_passing_ = false;  // The rest of this message goes on unread.
};

}  // namespace penstock::protocols
