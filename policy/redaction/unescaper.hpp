#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "policy/redaction/hit.hpp"

namespace penstock::redaction {

/// Undoes percent and JSON escapes in any mixture, and one inside another, as in JSON inside a JSON string.
/// It keeps its memory from one text to the next, and belongs to one thread.
class Unescaper {
 public:
  /// The most bytes that one layer of escapes makes of one byte.
  static constexpr std::size_t max_growth = 6;

  /// Valid until the next call. It is the text itself if that holds no escape.
  std::string_view unescape(std::string_view text);

  // These are about the latest text.
  bool saw_escape() const { return !escapes_.empty(); }
  bool saw_percent_escape() const { return saw_percent_escape_; }
  /// The offset of the byte that came of the one at this offset.
  std::size_t to_plain(std::size_t offset) const;
  /// Moves a hit from the unescaped text to the text, where it covers whole escapes.
  void to_written(Hit& hit) const;
  /// Makes a hit in the text cover whole escapes.
  void widen(Hit& hit) const;
  /// Visits the begin and end of each part of the text that is within `reach` of an escape. The end may be too great.
  template <class Visit>
  void for_each_part_near_escapes(std::size_t reach, Visit visit) const {
    for (auto escape = escapes_.begin(); escape != escapes_.end();) {
      const std::size_t begin = escape->written_begin - std::min(escape->written_begin, reach);
      std::size_t end = escape->written_end + reach;
      for (; escape != escapes_.end() && escape->written_begin < end + reach; ++escape)
        end = escape->written_end + reach;
      visit(begin, end);
    }
  }

 private:
  struct Escape {
    std::size_t written_begin;
    std::size_t written_end;
    std::size_t plain_begin;
    std::size_t plain_end;
  };

  const Escape* last_starting_by(std::size_t offset, std::size_t Escape::* begin) const;
  std::size_t written_offset(std::size_t offset, std::size_t Escape::* if_inside) const;

  std::string plain_;
  std::vector<Escape> escapes_;
  bool saw_percent_escape_ = false;
};

}  // namespace penstock::redaction
