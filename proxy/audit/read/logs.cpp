#include "proxy/audit/read/logs.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include <fmt/format.h>
#include <sys/stat.h>

#include "policy/base/text.hpp"
#include "proxy/audit/write/rotated.hpp"

namespace penstock::reports {
namespace {

using LineVisitor = std::function<bool(const Line&)>;

constexpr std::uint64_t lines_between_reports = 4096;
constexpr std::size_t max_open_size = std::size_t{32} << 20;

/// Empty unless it is a regular file.
std::optional<std::uint64_t> size_of(const std::string& path) {
  struct stat status{};
  if (path == "-" || ::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

std::uint64_t first_seq(const std::string& path) {
  constexpr int most_torn_lines = 16;
  if (!size_of(path)) return UINT64_MAX;
  Result<LineReader> reader = LineReader::open(path);
  for (int tried = 0; reader && tried < most_torn_lines; ++tried) {
    const auto line = reader->next();
    if (!line || !*line) break;
    if (const auto seq = seq_of((*line)->text)) return *seq;
  }
  return UINT64_MAX;
}

class Reading {
 public:
  Reading(const Logs& logs, const LineVisitor& visit) : logs_(logs), visit_(visit) {}

  Status run() {
    std::multimap<std::uint64_t, std::string> ordered;
    for (const std::string& path : logs_.paths) {
      ordered.emplace(first_seq(path), path);
      total_ += size_of(path).value_or(0);
    }
    std::size_t left = ordered.size();
    for (const auto& [seq, path] : ordered) {
      Result<LineReader> reader = LineReader::open(path);
      if (!reader) return reader.error();
      if (--left == 0 && logs_.on_idle && size_of(path)) return follow(std::move(*reader), path);
      if (Status drained = drain(*reader); !drained) return drained;
      finish(*reader);
    }
    return {};
  }

 private:
  Status drain(LineReader& reader) {
    while (wanted_) {
      if (logs_.on_idle && reader.would_wait() && !logs_.on_idle(false)) break;
      const auto line = reader.next();
      if (!line) return line.error();
      if (!*line) break;
      last_seq_ = seq_of((*line)->text).value_or(last_seq_);
      wanted_ = visit_(**line);
      if ((*line)->number % lines_between_reports == 0) logs_.on_progress(done_ + reader.bytes_read(), total_);
    }
    return {};
  }

  void finish(LineReader& reader) {
    if (const auto rest = reader.take_rest(); rest && wanted_) wanted_ = visit_(*rest);
    done_ += reader.bytes_read();
  }

  Status follow(LineReader reader, const std::string& path) {
    while (wanted_) {
      // Asked first: nothing is added to a file once it has been replaced.
      const bool is_replaced = reader.is_replaced_at(path);
      if (Status drained = drain(reader); !drained) return drained;
      if (!is_replaced) {
        wanted_ = wanted_ && logs_.on_idle(true);
        continue;
      }
      finish(reader);
      Result<LineReader> next = open_successor(path);
      if (!next) return next.error();
      reader = std::move(*next);
    }
    return {};
  }

  /// The log may have been rotated several times since the last look, and may be again during this one.
  Result<LineReader> open_successor(const std::string& path) {
    Result<LineReader> newest = LineReader::open(path);
    last_rotated_ = std::max(last_rotated_, audit::rotated_name(path, last_seq_));
    for (const std::string& rotated : audit::rotated_files(path)) {
      if (rotated <= last_rotated_) continue;
      last_rotated_ = rotated;
      if (Result<LineReader> reader = LineReader::open(rotated)) return reader;
    }
    return newest;
  }

  const Logs& logs_;
  const LineVisitor& visit_;
  std::uint64_t done_ = 0;
  std::uint64_t total_ = 0;
  std::uint64_t last_seq_ = 0;
  std::string last_rotated_;
  bool wanted_ = true;
};

/// The `begin` lines that nothing has ended yet. The oldest give way to new ones.
class OpenExchanges {
 public:
  void begin(const Entry& entry) {
    end(entry.id);
    const auto [place, is_new] = places_.emplace(entry.id, ++count_);
    size_ += size_of(open_[count_] = {place->first, std::string(entry.line)});
    for (; size_ > max_open_size; ++forgotten_) end(open_.begin()->second.id);
  }

  void end(std::string_view id) {
    const auto place = places_.empty() ? places_.end() : places_.find(std::string(id));
    if (place == places_.end()) return;
    size_ -= size_of(open_.extract(place->second).mapped());
    places_.erase(place);
  }

  void for_each(const EntryVisitor& visit) const {
    EntryParser parser;
    for (const auto& [place, begun] : open_) visit(*parser.parse(begun.line));
  }

  std::uint64_t forgotten() const { return forgotten_; }

 private:
  struct Begun {
    std::string id;
    std::string line;
  };

  static std::size_t size_of(const Begun& begun) {
    constexpr std::size_t overhead = 256;
    return 2 * begun.id.size() + begun.line.size() + overhead;
  }

  std::map<std::uint64_t, Begun> open_;
  std::unordered_map<std::string, std::uint64_t> places_;
  std::uint64_t count_ = 0;
  std::uint64_t forgotten_ = 0;
  std::size_t size_ = 0;
};

}  // namespace

Status read_lines(const Logs& logs, const LineVisitor& visit) { return Reading(logs, visit).run(); }

Status read_entries(const Logs& logs, const EntryVisitor& visit) {
  EntryParser parser;
  return read_lines(logs, [&](const Line& line) {
    if (const std::optional<Entry> entry = parser.parse(line.text)) {
      if (!entry->bad_number.empty()) {
        logs.on_problem(fmt::format("{}:{}: left out `{}`, which is not a whole number", printable(line.file),
                                    line.number, entry->bad_number));
      }
      visit(*entry);
    } else {
      logs.on_problem(fmt::format("{}:{}: skipped a line that is not a record", printable(line.file), line.number));
    }
    return true;
  });
}

Status read_outcomes(const Logs& logs, const EntryVisitor& visit) {
  OpenExchanges open;
  Status read = read_entries(logs, [&](const Entry& entry) {
    if (entry.is_begin()) return open.begin(entry);
    if (entry.is_exchange()) open.end(entry.id);
    visit(entry);
  });
  if (!read) return read;
  open.for_each(visit);
  if (open.forgotten() != 0) {
    logs.on_problem(
        fmt::format("too many exchanges were open at once: up to {} unfinished ones are left out", open.forgotten()));
  }
  return {};
}

}  // namespace penstock::reports
