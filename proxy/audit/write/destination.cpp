#include "proxy/audit/write/destination.hpp"

#include <cerrno>
#include <climits>
#include <optional>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "proxy/os/file.hpp"

namespace penstock::audit {
namespace {

constexpr int room_wait_ms = 50;
constexpr int append_flags = O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;

bool is_regular(const Descriptor& descriptor) {
  struct stat status{};
  return ::fstat(descriptor.get(), &status) == 0 && S_ISREG(status.st_mode);
}

bool is_at(const Descriptor& descriptor, const std::string& path) {
  struct stat held{}, named{};
  return ::fstat(descriptor.get(), &held) == 0 && ::stat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino;
}

// A pipe that has room takes this much at once, and whole, so that no other writer's output lands inside a line.
std::string_view atomic_part(std::string_view lines) {
  const auto part = lines.substr(0, PIPE_BUF);
  const auto newline = part.rfind('\n');
  return newline == std::string_view::npos ? part : part.substr(0, newline + 1);
}

}  // namespace

Destination::Destination(Descriptor descriptor, std::string name)
    : descriptor_(std::move(descriptor)), name_(std::move(name)), is_regular_file_(is_regular(descriptor_)) {}

Destination::Turn::Turn(const Descriptor& file) : file_(file.get()) {
  struct flock whole{.l_type = F_WRLCK};
  TEMP_FAILURE_RETRY(::fcntl(file_, F_OFD_SETLKW, &whole));
}

Destination::Turn::~Turn() {
  struct flock whole{.l_type = F_UNLCK};
  ::fcntl(file_, F_OFD_SETLK, &whole);
}

bool Destination::is_only_writer() const {
  const bool is_alone = claim();
  share();
  return is_alone;
}

void Destination::share() const { ::flock(descriptor_.get(), LOCK_SH | LOCK_NB); }

bool Destination::claim() const {
  if (::flock(descriptor_.get(), LOCK_EX | LOCK_NB) == 0) return true;
  share();  // The failed attempt has dropped the shared lock.
  return false;
}

// Unlike a Turn's, this lock is the process's, since the two may have inherited one open file.
bool Destination::try_lock_stream() const {
  struct flock whole{.l_type = F_WRLCK};
  return ::fcntl(descriptor_.get(), F_SETLK, &whole) == 0 || errno != EAGAIN;
}

void Destination::unlock_stream() const {
  struct flock whole{.l_type = F_UNLCK};
  ::fcntl(descriptor_.get(), F_SETLK, &whole);
}

Result<Destination> Destination::open(const std::string& path, Writers writers) {
  // Holding a pipe open for reading too would hide the loss of its real reader.
  struct stat status{};
  const bool is_special = ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  Descriptor file(::open(path.c_str(), append_flags | (is_special ? O_WRONLY : O_RDWR | O_CREAT), 0600));
  if (!file && errno == ENXIO && S_ISFIFO(status.st_mode)) {
    return Error{Reason::bad_configuration,
                 fmt::format("the audit log {} is a pipe with no reader; start the reader first", path)};
  }
  if (!file) return file_error("open the audit log", path);
  if (is_special) return Destination(std::move(file), path);
  std::optional<Turn> turn;
  if (writers == Writers::many) turn.emplace(file);
  const bool locked = ::flock(file.get(), (turn ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0;
  if (!locked && errno != EWOULDBLOCK) return file_error("lock the audit log", path);
  turn.reset();
  if (writers == Writers::many && locked && !is_at(file, path)) return open(path, writers);
  // The lock may have come free only because its holder has just rotated the file.
  if (!locked || !is_at(file, path)) {
    return Error{Reason::bad_configuration,
                 fmt::format("another process is writing the audit log {}; give each its own audit.path", path)};
  }
  return Destination(std::move(file), path);
}

Result<Destination> Destination::inherit(int number, std::string name) {
  // A terminal can block even after poll() has found room, so it is opened afresh with flags of our own.
  Descriptor copy;
  if (::isatty(number) == 1)
    copy = Descriptor(::open(fmt::format("/proc/self/fd/{}", number).c_str(), append_flags | O_WRONLY));
  if (!copy) copy = Descriptor(::fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!copy) return file_error("write to", name);
  return Destination(std::move(copy), std::move(name));
}

Result<std::size_t> Destination::write_some(std::string_view lines) const {
  if (!is_regular_file_) {
    pollfd room{.fd = descriptor_.get(), .events = POLLOUT};
    if (::poll(&room, 1, room_wait_ms) <= 0) return std::size_t{0};
    lines = atomic_part(lines);
  }
  const auto count = ::write(descriptor_.get(), lines.data(), lines.size());
  if (count >= 0) return static_cast<std::size_t>(count);
  if (errno == EAGAIN || errno == EINTR) return std::size_t{0};
  return file_error("write to", name_);
}

Status Destination::sync() const { return ::fdatasync(descriptor_.get()) == 0 ? Status() : file_error("sync", name_); }

Status Destination::sync_name() const {
  const std::string path = name_.substr(0, name_.rfind('/') + 1) + '.';
  const Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some file systems cannot sync a directory, and say so with EINVAL.
  const bool synced = directory && (::fsync(directory.get()) == 0 || errno == EINVAL);
  return synced ? Status() : file_error("sync the directory of", name_);
}

bool Destination::is_displaced() const { return !is_at(descriptor_, name_); }

bool Destination::is_deleted() const {
  struct stat status{};
  return ::fstat(descriptor_.get(), &status) == 0 && status.st_nlink == 0;
}

std::uint64_t Destination::size() const {
  struct stat status{};
  return ::fstat(descriptor_.get(), &status) == 0 ? static_cast<std::uint64_t>(status.st_size) : 0;
}

}  // namespace penstock::audit
