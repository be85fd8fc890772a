#include "proxy/audit/read/log_files.hpp"

#include <map>

#include <sys/stat.h>

#include "policy/base/text.hpp"
#include "proxy/audit/read/entry.hpp"
#include "proxy/audit/read/line_reader.hpp"
#include "proxy/audit/write/rotated.hpp"

namespace penstock::reports {
namespace {

/// The file as a log of its own.
LogFiles look_into(const std::string& path) {
  constexpr int most_torn_lines = 16;
  LogFiles file{.paths = {path}};
  if (!size_of_file(path)) return file;
  Result<LineReader> reader = LineReader::open(path);
  for (int tried = 0; reader && tried < most_torn_lines; ++tried) {
    const auto line = reader->next();
    if (!line || !*line) break;
    const std::optional<std::uint64_t> seq = seq_of((*line)->text);
    if (!seq) continue;
    file.first_seq = *seq;
    EntryParser parser;
    if (const std::optional<Entry> entry = parser.parse((*line)->text)) {
      file.first_time = entry->time;
      file.replica = entry->text("replica");
    }
    break;
  }
  return file;
}

}  // namespace

bool is_rotated(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  const auto number = dot == std::string_view::npos ? std::nullopt : parse_unsigned(path.substr(dot + 1));
  return number && audit::rotated_name(std::string(path.substr(0, dot)), *number) == path;
}

std::optional<std::uint64_t> size_of_file(const std::string& path) {
  struct stat status{};
  if (path == "-" || ::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

std::vector<LogFiles> group_into_logs(const std::vector<std::string>& paths) {
  std::multimap<std::uint64_t, LogFiles> files;
  for (const std::string& path : paths) {
    LogFiles file = look_into(path);
    const std::uint64_t seq = file.first_seq;
    files.emplace(seq, std::move(file));
  }
  std::vector<LogFiles> logs;
  std::map<std::string, std::size_t> places;
  for (auto& [seq, file] : files) {
    const std::string path = file.paths.front();
    const auto [place, is_new] = places.emplace(is_rotated(path) ? path.substr(0, path.rfind('.')) : path, logs.size());
    if (is_new) {
      logs.push_back(std::move(file));
    } else {
      logs[place->second].paths.push_back(path);
    }
  }
  return logs;
}

}  // namespace penstock::reports
