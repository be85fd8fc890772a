#include "proxy/audit/read/logs.hpp"

#include <map>
#include <queue>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "proxy/audit/read/log_cursor.hpp"
#include "proxy/audit/read/log_files.hpp"

namespace penstock::reports {
namespace {

using LineVisitor = std::function<bool(const Line&)>;

constexpr std::uint64_t lines_between_reports = 4096;
constexpr std::size_t max_open_size = std::size_t{32} << 20;

enum class Order { log_by_log, by_time };

/// Takes lines from several logs, always from the one whose next line is due first.
class Merge {
 public:
  Merge(const Logs& logs, Order order) : logs_(logs), files_(group_into_logs(logs.paths)) {
    is_by_time_ = order == Order::by_time && files_.size() > 1;
    for (const std::string& path : logs.paths) total_ += size_of_file(path).value_or(0);
    for (const LogFiles& log : files_) {
      // A log is opened only when its time comes, so that the logs of many runs need few descriptors.
      due_.emplace(is_by_time_ ? std::string_view(log.first_time) : "", inputs_.size());
      inputs_.push_back({LogCursor(log.paths, logs.on_idle != nullptr), std::nullopt});
    }
  }

  Status run(const LineVisitor& visit) {
    for (std::uint64_t count = 1;;) {
      while (!due_.empty()) {
        const std::size_t index = due_.top().second;
        due_.pop();
        if (const std::optional<Line>& line = inputs_[index].line; line && !visit(*line)) return {};
        if (Status advanced = advance(index, false); !advanced) return advanced;
        if (++count % lines_between_reports == 0) report_progress();
      }
      if (idle_.empty()) return {};
      const bool can_wait = idle_.size() == 1 && inputs_[idle_.front()].cursor.is_at_a_pipe();
      if (!logs_.on_idle(!can_wait)) return {};
      for (const std::size_t index : std::exchange(idle_, {})) {
        if (Status advanced = advance(index, can_wait); !advanced) return advanced;
      }
    }
  }

 private:
  struct Input {
    LogCursor cursor;
    std::optional<Line> line;
  };
  using Due = std::pair<std::string_view, std::size_t>;  // A time, and a place in `inputs_`.

  Status advance(std::size_t index, bool may_wait) {
    Input& input = inputs_[index];
    const Result<std::optional<Line>> line = input.cursor.next(may_wait);
    if (!line) return line.error();
    input.line = *line;
    if (input.line) {
      due_.emplace(is_by_time_ ? time_of(input.line->text) : "", index);
    } else if (!input.cursor.is_done()) {
      idle_.push_back(index);
    }
    return {};
  }

  void report_progress() const {
    std::uint64_t done = 0;
    for (const Input& input : inputs_) done += input.cursor.bytes_read();
    logs_.on_progress(done, total_);
  }

  const Logs& logs_;
  const std::vector<LogFiles> files_;
  bool is_by_time_ = false;
  std::uint64_t total_ = 0;
  std::vector<Input> inputs_;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> due_;
  std::vector<std::size_t> idle_;  // They are followed, and have nothing for now.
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

Status read_lines(const Logs& logs, const LineVisitor& visit) { return Merge(logs, Order::log_by_log).run(visit); }

Status read_entries(const Logs& logs, const EntryVisitor& visit) {
  EntryParser parser;
  return Merge(logs, Order::by_time).run([&](const Line& line) {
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
