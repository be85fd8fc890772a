#include "proxy/audit/write/spool.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <map>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "proxy/os/file.hpp"

namespace penstock::audit {
namespace {

constexpr std::string_view signature = "penstock spool 1";
constexpr std::size_t max_spools = 16;

// The mapping of the process's spool.
std::atomic<char*> guarded_begin = nullptr;
std::atomic<std::size_t> guarded_size = 0;
std::atomic<bool> was_unmapped = false;

/// Touching a page of a file that was truncated raises SIGBUS. Plain memory takes its place until it is mended.
void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  char* const begin = guarded_begin;
  const char* const address = static_cast<char*>(info->si_addr);
  was_unmapped =
      begin != nullptr && address >= begin && address < begin + guarded_size &&
      ::mmap(begin, guarded_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  if (!was_unmapped) static_cast<void>(std::signal(signal, SIG_DFL));
}

void guard(void* mapped, std::size_t size) {
  guarded_begin = static_cast<char*>(mapped);
  guarded_size = size;
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, nullptr);
}

/// The whole lines of the log from an offset on.
std::string lines_from(const Destination& log, std::uint64_t offset) {
  constexpr std::uint64_t max_size = std::uint64_t{64} << 20U;
  const std::uint64_t size = log.size();
  if (offset > size) offset = 0;
  std::string text(std::min(size - offset, max_size), '\0');
  const auto count = ::pread(log.descriptor().get(), text.data(), text.size(), static_cast<off_t>(offset));
  text.resize(count < 0 ? 0 : static_cast<std::size_t>(count));
  text.resize(text.rfind('\n') + 1);
  return text;
}

/// Whether this is a `begin` record, and `later` has the end of its exchange.
bool is_superseded(std::string_view members, std::string_view later) {
  constexpr std::string_view opening = R"("event":"begin","id":")";
  constexpr std::size_t id_size = 32;
  const std::size_t found = members.find(opening);
  if (found == std::string_view::npos) return false;
  const std::string_view id = members.substr(found + opening.size(), id_size);
  return std::ranges::any_of(std::array{"request", "tunnel"}, [&](const char* event) {
    return later.find(fmt::format(R"("event":"{}","id":"{}")", event, id)) != std::string_view::npos;
  });
}

}  // namespace

/// Version 1 of the file, in the machine's byte order. A new file is all zeros.
struct Spool::Layout {
  struct Slot {
    std::uint64_t serial;
    std::uint64_t tag;
    std::uint64_t size;  // 0: free. It is set last.
    std::array<char, 1000> text;
  };

  std::array<char, signature.size()> opening;
  std::uint64_t log_size;
  std::array<char, 1000> unused;
  std::array<Slot, cell_count> slots;
};

std::vector<std::string> spool_paths(const std::string& path) {
  std::string real = real_path(path);
  if (real.empty()) real = path;  // As through /proc/PID/root.
  const std::size_t name = real.rfind('/') + 1;
  std::vector<std::string> paths{real.substr(0, name) + '.' + real.substr(name) + ".spool"};
  while (paths.size() < max_spools) paths.push_back(fmt::format("{}.{}", paths.front(), paths.size()));
  return paths;
}

Result<std::unique_ptr<Spool>> Spool::open(const Destination& log, std::string_view key) {
  std::shared_ptr<LineHasher> keyed;
  if (!key.empty()) {
    Result<LineHasher> hasher = LineHasher::create(key);
    if (!hasher) return hasher.error();
    keyed = std::make_shared<LineHasher>(std::move(*hasher));
  }
  for (std::string& path : spool_paths(log.name())) {
    Result<std::unique_ptr<Spool>> spool = map(std::move(path), O_CREAT, keyed);
    if (!spool) return spool;
    if (!*spool) continue;
    guard((*spool)->mapped_, sizeof(Layout));
    return spool;
  }
  return Error{Reason::bad_configuration, fmt::format("all {} spools of {} are in use", max_spools, log.name())};
}

Spool::Others Spool::others(const Destination& log) const {
  Others found;
  for (std::string& path : spool_paths(log.name())) {
    if (path == path_) continue;
    Result<std::unique_ptr<Spool>> other = map(std::move(path), 0, keyed_);
    if (other && *other) {
      found.abandoned.push_back(std::move(*other));
    } else if (other) {
      found.is_any_in_use = true;
    }
  }
  return found;
}

Result<std::unique_ptr<Spool>> Spool::map(std::string path, int flags, std::shared_ptr<LineHasher> keyed) {
  Descriptor file(::open(path.c_str(), flags | O_RDWR | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK, 0600));
  if (!file) return file_error("open", path);
  const bool is_locked = ::flock(file.get(), LOCK_EX | LOCK_NB) == 0;
  struct stat status{};
  if ((!is_locked && errno != EWOULDBLOCK) || ::fstat(file.get(), &status) != 0) return file_error("open", path);
  // With no link, its owner has just stopped and removed it.
  if (!is_locked || status.st_nlink == 0) return std::unique_ptr<Spool>();
  std::string opening(signature.size(), '\0');
  if (::pread(file.get(), opening.data(), opening.size(), 0) < 0) return file_error("read", path);
  const bool is_new = opening.front() == '\0';
  if (status.st_uid != ::geteuid() || status.st_nlink != 1 || (!is_new && opening != signature)) {
    return Error{Reason::bad_configuration, path + " is not a spool that this user and this version made"};
  }
  // A store into a page for which the disk has no room would end the process.
  if (errno = ::posix_fallocate(file.get(), 0, sizeof(Layout)); errno != 0) {
    Error error = file_error("make room for", path);
    if (is_new) ::unlink(path.c_str());
    return error;
  }
  void* const mapped = ::mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (mapped == MAP_FAILED) return file_error("map", path);
  return std::unique_ptr<Spool>(
      new Spool(std::move(path), std::move(file), static_cast<Layout*>(mapped), std::move(keyed)));
}

Spool::Spool(std::string path, Descriptor file, Layout* mapped, std::shared_ptr<LineHasher> keyed)
    : path_(std::move(path)), file_(std::move(file)), mapped_(mapped), keyed_(std::move(keyed)) {}

Spool::~Spool() {
  if (guarded_begin == reinterpret_cast<char*>(mapped_)) guarded_begin = nullptr;
  ::munmap(mapped_, sizeof(Layout));
}

std::optional<Spool::Remains> Spool::recover(const Destination& log) {
  const bool is_new = mapped_->opening.front() == '\0';
  Remains remains;
  std::multimap<std::uint64_t, Kept> found;
  std::string spooled;
  for (std::size_t index = cell_count; index-- > 0;) {
    const auto cell = static_cast<Cell>(index);
    const Layout::Slot& slot = mapped_->slots[index];
    if (is_new || slot.size == 0) {
      free_.push_back(cell);
    } else if (const std::string_view members(slot.text.data(), std::min(slot.size, slot.text.size()));
               slot.tag == tag_of(members)) {
      found.emplace(slot.serial, Kept{std::string(members), cell});
      spooled += members;
    } else {
      ++remains.unreadable;
      free(cell);
    }
  }
  const std::string logged = is_new ? "" : lines_from(log, mapped_->log_size);
  for (auto& [serial, kept] : found) {
    last_serial_ = serial;
    const bool is_logged = logged.find(kept.members) != std::string::npos;
    if (is_logged || is_superseded(kept.members, logged) || is_superseded(kept.members, spooled)) {
      free(kept.cell);
    } else {
      remains.records.push_back(std::move(kept));
    }
  }
  note_log_size(log.size());
  std::ranges::copy(signature, mapped_->opening.begin());
  return is_new ? std::nullopt : std::optional(std::move(remains));
}

std::uint64_t Spool::tag_of(std::string_view members) {
  const std::hash<std::string_view> hash;
  return keyed_ ? hash(keyed_->hash_of(members).text()) : hash(members);
}

Cell Spool::put(std::string_view members) {
  if (free_.empty() || members.size() > sizeof Layout::Slot::text) return Cell::none;
  const Cell cell = free_.back();
  free_.pop_back();
  Layout::Slot& slot = mapped_->slots[static_cast<std::size_t>(cell)];
  members.copy(slot.text.data(), members.size());
  slot.serial = ++last_serial_;
  slot.tag = tag_of(members);
  std::atomic_ref(slot.size).store(members.size(), std::memory_order_release);
  return cell;
}

void Spool::free(Cell cell) {
  if (cell == Cell::none) return;
  std::atomic_ref(mapped_->slots[static_cast<std::size_t>(cell)].size).store(0, std::memory_order_release);
  free_.push_back(cell);
}

void Spool::note_log_size(std::uint64_t size) {
  std::atomic_ref(mapped_->log_size).store(size, std::memory_order_release);
}

Result<bool> Spool::mend() {
  struct stat status{};
  if (::fstat(file_.get(), &status) != 0) return file_error("look at", path_);
  if (status.st_nlink > 0 && status.st_size == sizeof(Layout) && !was_unmapped) return false;
  if (status.st_nlink > 0) remove();
  const std::string content(reinterpret_cast<const char*>(mapped_), sizeof(Layout));
  if (Status made = create_file(path_, content, 0600); !made) return made.error();
  Descriptor file(::open(path_.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
  if (!file || ::flock(file.get(), LOCK_EX | LOCK_NB) != 0 ||
      ::mmap(mapped_, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(), 0) == MAP_FAILED) {
    return file_error("map", path_);
  }
  std::ranges::copy(signature, mapped_->opening.begin());
  file_ = std::move(file);
  was_unmapped = false;
  return true;
}

void Spool::remove() { ::unlink(path_.c_str()); }

}  // namespace penstock::audit
