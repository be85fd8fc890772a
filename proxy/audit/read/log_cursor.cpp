#include "proxy/audit/read/log_cursor.hpp"

#include <algorithm>

#include "proxy/audit/read/entry.hpp"
#include "proxy/audit/read/log_files.hpp"
#include "proxy/audit/write/rotated.hpp"

namespace penstock::reports {

Result<std::optional<Line>> LogCursor::next(bool may_wait) {
  for (;;) {
    if (stage_ == Stage::ended) {
      if (const Status opened = open_next(); !opened) return opened.error();
    }
    if (!reader_ || (follows_ && !may_wait && reader_->would_wait())) return std::optional<Line>();
    Result<std::optional<Line>> line = reader_->next();
    if (line && *line) last_seq_ = seq_of((*line)->text).value_or(last_seq_);
    if (!line || *line) return line;
    if (stage_ == Stage::growing) {
      if (!reader_->is_replaced_at(paths_.back())) return line;
      stage_ = Stage::whole;  // It may have grown just before that, so it is read once more.
      continue;
    }
    stage_ = Stage::ended;
    if (std::optional<Line> rest = reader_->take_rest()) return rest;
  }
}

Status LogCursor::open_next() {
  bytes_before_ = bytes_read();
  reader_.reset();
  if (opened_ == paths_.size() && !is_followed()) return {};
  Result<LineReader> reader = is_followed() ? open_successor() : LineReader::open(paths_[opened_]);
  if (!reader) return reader.error();
  if (opened_ < paths_.size()) is_regular_ = size_of_file(paths_[opened_++]).has_value();
  reader_ = std::move(*reader);
  stage_ = is_followed() ? Stage::growing : Stage::whole;
  return {};
}

// The log may have been rotated several times since the last look, and may be again during this one.
Result<LineReader> LogCursor::open_successor() {
  const std::string& path = paths_.back();
  Result<LineReader> newest = LineReader::open(path);
  last_rotated_ = std::max(last_rotated_, audit::rotated_name(path, last_seq_));
  for (const std::string& rotated : audit::rotated_files(path)) {
    if (rotated <= last_rotated_) continue;
    last_rotated_ = rotated;
    if (Result<LineReader> reader = LineReader::open(rotated)) return reader;
  }
  return newest;
}

}  // namespace penstock::reports
