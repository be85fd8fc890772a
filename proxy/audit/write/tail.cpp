#include "proxy/audit/write/tail.hpp"

#include <algorithm>
#include <optional>

#include <fmt/format.h>
#include <sys/stat.h>

#include "policy/base/text.hpp"
#include "proxy/audit/write/line_hash.hpp"
#include "proxy/os/file.hpp"

namespace penstock::audit {
namespace {

// A little is read at first, and more if the last line is long.
constexpr std::size_t first_tail_size = std::size_t{64} << 10;
constexpr std::size_t max_tail_size = std::size_t{64} << 20;
constexpr std::size_t max_torn_lines = 4096;

/// `lines` ends in a newline.
std::string_view take_last_line(std::string_view& lines) {
  lines.remove_suffix(1);
  const auto line = lines.substr(lines.rfind('\n') + 1);
  lines.remove_suffix(line.size());
  return line;
}

std::optional<std::uint64_t> number_of_whole(std::string_view line) {
  if (!prev_of(line)) return std::nullopt;
  line.remove_prefix(line_opening.size());
  return parse_unsigned(take_until(line, ','));
}

std::optional<Tail> tail_of(std::string_view lines, bool is_whole_file) {
  Tail tail;
  while (!lines.empty()) {
    const auto line = take_last_line(lines);
    if (const auto number = number_of_whole(line)) {
      tail.last_whole = line;
      tail.last_number = *number;
      if (!lines.empty()) tail.line_before = take_last_line(lines);
      return tail;
    }
    if (!is_torn(line) || tail.torn.size() == max_torn_lines) return std::nullopt;
    tail.torn.emplace(tail.torn.begin(), line);
  }
  return is_whole_file ? std::optional(tail) : std::nullopt;
}

}  // namespace

Result<Tail> read_tail(const Descriptor& file, const std::string& path) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return file_error("read the audit log", path);
  const auto file_size = static_cast<std::size_t>(status.st_size);
  if (file_size == 0) return Tail();

  for (std::size_t size = first_tail_size; size <= max_tail_size; size *= 4) {
    std::string bytes(std::min(size, file_size), '\0');
    const auto offset = static_cast<off_t>(file_size - bytes.size());
    if (::pread(file.get(), bytes.data(), bytes.size(), offset) != std::ssize(bytes)) {
      return file_error("read the audit log", path);
    }
    const bool lacks_newline = !bytes.ends_with('\n');
    if (lacks_newline) bytes += '\n';
    std::string_view lines = bytes;
    if (offset != 0) take_until(lines, '\n');
    if (std::optional<Tail> tail = tail_of(lines, offset == 0)) {
      tail->lacks_newline = lacks_newline;
      return std::move(*tail);
    }
    if (offset == 0) break;
  }
  return Error{
      Reason::bad_configuration,
      fmt::format("{} does not end in an audit record of format version 1; move it away, or choose another audit.path",
                  path)};
}

}  // namespace penstock::audit
