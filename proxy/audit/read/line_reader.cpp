#include "proxy/audit/read/line_reader.hpp"

#include <algorithm>
#include <cerrno>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "proxy/os/file.hpp"

namespace penstock::reports {
namespace {

constexpr std::size_t block_size = std::size_t{128} << 10;

}  // namespace

Result<LineReader> LineReader::open(const std::string& path) {
  const bool is_stdin = path == "-";
  Descriptor file(is_stdin ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return file_error("read", path);
  return LineReader(is_stdin ? "stdin" : path, std::move(file));
}

Line LineReader::take(std::size_t end) {
  const std::string_view text = std::string_view(buffer_).substr(start_, std::min(end - start_, max_line_size));
  start_ = std::min(end + 1, buffer_.size());
  return {name_, ++number_, text};
}

Result<std::optional<Line>> LineReader::next() {
  for (std::size_t searched = start_;;) {
    if (const std::size_t end = buffer_.find('\n', searched); end != std::string::npos) return std::optional(take(end));
    buffer_.erase(0, std::exchange(start_, 0));
    searched = std::min(buffer_.size(), max_line_size);
    buffer_.resize(searched + block_size);
    const ssize_t count = ::read(file_.get(), buffer_.data() + searched, block_size);
    buffer_.resize(searched + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    if (count == 0) return std::optional<Line>();
    if (count < 0 && errno != EINTR) return file_error("read", name_);
    bytes_read_ += buffer_.size() - searched;
  }
}

std::optional<Line> LineReader::take_rest() {
  return start_ == buffer_.size() ? std::nullopt : std::optional(take(buffer_.size()));
}

bool LineReader::would_wait() const {
  pollfd watched{.fd = file_.get(), .events = POLLIN};
  return buffer_.find('\n', start_) == std::string::npos && ::poll(&watched, 1, 0) == 0;
}

bool LineReader::is_replaced_at(const std::string& path) const {
  struct stat held{};
  struct stat named{};
  if (::fstat(file_.get(), &held) != 0 || ::stat(path.c_str(), &named) != 0) return false;
  return held.st_dev != named.st_dev || held.st_ino != named.st_ino || std::cmp_less(held.st_size, bytes_read_);
}

}  // namespace penstock::reports
