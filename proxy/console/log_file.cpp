#include "proxy/console/log_file.hpp"

#include <algorithm>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/text.hpp"
#include "proxy/audit/read/line_reader.hpp"
#include "proxy/os/file.hpp"

namespace penstock::console {
namespace {

constexpr std::uint64_t block_size = std::uint64_t{256} << 10U;
constexpr std::uint64_t kept_in_memory = std::uint64_t{32} << 20U;
constexpr std::uint64_t max_line_size = reports::LineReader::max_line_size;
constexpr auto npos = std::string_view::npos;

}  // namespace

Result<LogFile> LogFile::open(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) return file_error("read", path);
  if (!S_ISREG(status.st_mode)) return Error{Reason::bad_configuration, path + " is not a regular file"};
  return LogFile(path, std::move(file));
}

Result<LogFile> LogFile::in_memory() {
  Descriptor file(::memfd_create("records", MFD_CLOEXEC));
  if (!file) return file_error("make", "a file in memory");
  return LogFile("", std::move(file));
}

void LogFile::append(std::string_view lines) {
  write_all(file_, lines);
  if (size() - floor_ < 2 * kept_in_memory) return;
  floor_ = start_of_line(size() - kept_in_memory, floor_);
  read_to_ = std::max(read_to_, floor_);
  ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(floor_));
}

std::uint64_t LogFile::size() const {
  struct stat status{};
  return ::fstat(file_.get(), &status) == 0 ? status.st_size : 0;
}

std::string LogFile::read(std::uint64_t from, std::uint64_t to) const {
  std::string bytes(to - from, '\0');
  const ssize_t count = ::pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(from));
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

std::uint64_t LogFile::start_of_line(std::uint64_t end, std::uint64_t floor) const {
  for (std::uint64_t step = 4096; end > floor; step = block_size) {
    const std::uint64_t from = end - std::min(end - floor, step);
    if (const std::size_t newline = read(from, end).rfind('\n'); newline != npos) return from + newline + 1;
    end = from;
  }
  return floor;
}

void LogFile::reopen_if_replaced() {
  struct stat named{}, held{};
  if (path_.empty() || ::stat(path_.c_str(), &named) != 0 || ::fstat(file_.get(), &held) != 0) return;
  if (named.st_ino == held.st_ino && size() >= read_to_) return;
  if (Result<LogFile> next = open(path_)) {
    next->base_ = base_ + std::max(size(), read_to_);
    *this = std::move(*next);
  }
}

bool LogFile::read_on(const std::function<void(std::string_view)>& visit) {
  const std::uint64_t end = std::max(size(), read_to_);
  std::string block = read(read_to_, std::min(end, read_to_ + block_size));
  if (block.size() == block_size && block.find('\n') == npos)
    block = read(read_to_, std::min(end, read_to_ + max_line_size));
  const std::size_t whole =
      block.size() == max_line_size && block.find('\n') == npos ? block.size() : block.rfind('\n') + 1;
  if (whole == 0) reopen_if_replaced();
  for (std::string_view rest(block.data(), whole); !rest.empty();) visit(take_until(rest, '\n'));
  read_to_ += whole;
  return whole != 0;
}

double LogFile::progress() const {
  const std::uint64_t end = size();
  return read_to_ + 4 * block_size >= end ? 1 : static_cast<double>(read_to_) / static_cast<double>(end);
}

LogFile::Stretch LogFile::read_back(std::uint64_t after, std::optional<std::uint64_t> before,
                                    const std::function<bool(std::string_view)>& visit) const {
  const std::uint64_t end = std::max(size(), floor_);
  const auto offset_of = [&](std::uint64_t place) { return std::clamp(place - std::min(place, base_), floor_, end); };
  const std::uint64_t floor = offset_of(after);
  const std::uint64_t newest = start_of_line(before ? offset_of(*before) : end, floor);
  std::uint64_t oldest = newest;
  for (bool wants_more = true; wants_more && oldest > floor;) {
    const std::uint64_t from = start_of_line(oldest - std::min(oldest - floor, block_size), floor);
    const std::string block = read(std::max(from, oldest - std::min(oldest, max_line_size)), oldest);
    std::string_view rest = block;
    while (wants_more && !rest.empty()) {
      rest.remove_suffix(1);
      const std::size_t start = rest.rfind('\n') + 1;
      wants_more = visit(rest.substr(start));
      rest = rest.substr(0, start);
    }
    oldest = rest.empty() ? from : oldest - (block.size() - rest.size());
  }
  return {base_ + newest, base_ + oldest, oldest > floor};
}

}  // namespace penstock::console
