#include "proxy/limits/file_ledger.hpp"

#include <thread>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/os/file.hpp"

namespace penstock::limits {
namespace {

using namespace std::chrono_literals;

// A file has this line, then the window's. What follows is left from a longer window, so one write changes it all.
constexpr std::string_view first_line = "penstock counts 1";
constexpr std::size_t max_file_size = std::size_t{64} << 10U;
constexpr int max_attempts = 1000;

std::time_t seconds_of(Instant time) { return std::chrono::ceil<std::chrono::seconds>(time - Instant()).count(); }

}  // namespace

/// Keeps out other threads and, if it is true, other processes.
class FileLedger::Turn {
 public:
  explicit Turn(FileLedger& ledger)
      : lock_(ledger.mutex_),
        directory_(ledger.directory_.get()),
        is_held_(::flock(directory_, LOCK_EX | LOCK_NB) == 0) {}
  Turn(const Turn&) = delete;
  ~Turn() { ::flock(directory_, LOCK_UN); }

  explicit operator bool() const { return is_held_; }

 private:
  std::scoped_lock<std::mutex> lock_;
  int directory_;
  bool is_held_;
};

bool FileLedger::is_in_file(const policy::Limit& limit, const Client& client) {
  if (!is_shared(limit)) return false;
  if (limit.per != policy::Limit::Per::tool && !std::holds_alternative<IpAddress>(client)) return false;
  std::call_once(opened_, [this] {
    Status usable = make_private_directory(place_.directory);
    if (usable && ::access(place_.directory.c_str(), W_OK) != 0) usable = file_error("write to", place_.directory);
    if (usable) directory_ = Descriptor(::open(place_.directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (usable && !directory_) usable = file_error("open", place_.directory);
    if (!usable) report_("warning: limits will start again with the process: " + usable.error().message);
  });
  return static_cast<bool>(directory_);
}

net::Task<Status> FileLedger::take(std::vector<Draw*> draws, const Client& client) {
  std::vector<Draw*> filed, others;
  for (Draw* draw : draws) (is_in_file(*draw->limit, client) ? filed : others).push_back(draw);
  if (filed.empty()) co_return memory_.take_now(others, client);
  for (int attempt = 1;; ++attempt) {
    {
      const Turn turn(*this);
      if (turn) co_return take_now(filed, others, client);
      if (attempt == max_attempts) co_return trouble({Reason::store_unavailable, place_.directory + " stays locked"});
    }
    co_await net::sleep_for(1ms);
  }
}

Status FileLedger::take_now(const std::vector<Draw*>& filed, const std::vector<Draw*>& others, const Client& client) {
  if (now() >= next_sweep_) sweep();
  std::vector<Window> windows;
  const Draw* worst = nullptr;
  Duration longest{};
  for (const Draw* draw : filed) {
    Result<Window> window = load(path_of(*draw->limit, client));
    if (!window) return trouble(window.error());
    if (window->total() == 0 && files_ >= max_files_) return draw->refusal(Obstacle::Kind::too_many_clients, {});
    if (const Duration wait = window->wait(draw->limit->count, draw->limit->period, now(), draw->least);
        wait > longest) {
      longest = wait;
      worst = draw;
    }
    windows.push_back(std::move(*window));
  }
  if (worst != nullptr) return worst->refusal(Obstacle::Kind::used_up, longest);
  if (Status taken = memory_.take_now(others, client); !taken) return taken;

  for (std::size_t index = 0; index < filed.size(); ++index) {
    Draw& draw = *filed[index];
    Window& window = windows[index];
    const policy::Limit& limit = *draw.limit;
    const Instant spent_by = std::max(now() + draw.life(), window.latest());
    draw.taken = std::min(draw.most, limit.count - window.total());
    draw.receipt = spent_by.time_since_epoch().count();
    if (draw.taken == 0) continue;
    window.add(limit.count, limit.period, spent_by, draw.taken);
    if (Status saved = save(path_of(limit, client), window, limit.period); !saved) return trouble(saved.error());
  }
  reported_.clear();
  return {};
}

net::Task<Result<std::uint64_t>> FileLedger::used(const policy::Limit& limit, const Client& client) {
  if (!is_in_file(limit, client)) co_return co_await memory_.used(limit, client);
  for (int attempt = 1; attempt <= max_attempts; ++attempt) {
    if (const Turn turn(*this); turn) {
      Result<Window> window = load(path_of(limit, client));
      if (!window) co_return window.error();
      co_return window->total_at(limit.period, now());
    }
    co_await net::sleep_for(1ms);
  }
  co_return Error{Reason::store_unavailable, place_.directory + " stays locked"};
}

void FileLedger::give_back(const Draw& draw, const Client& client, std::uint64_t amount) {
  if (!is_in_file(*draw.limit, client)) return memory_.give_back(draw, client, amount);
  const Instant added{Duration(draw.receipt)};
  if (added + draw.limit->period <= now()) return;
  change(*draw.limit, client, [&](Window& window) { window.remove(added, amount); });
}

void FileLedger::charge(const Draw& draw, const Client& client, std::uint64_t amount) {
  const policy::Limit& limit = *draw.limit;
  if (!is_in_file(limit, client)) return memory_.charge(draw, client, amount);
  change(limit, client,
         [&](Window& window) { window.add(limit.count, limit.period, std::max(now(), window.latest()), amount); });
}

// Another process holds the lock for microseconds, so this spins.
void FileLedger::change(const policy::Limit& limit, const Client& client, const std::function<void(Window&)>& edit) {
  for (int attempt = 0; attempt < max_attempts; ++attempt, std::this_thread::yield()) {
    const Turn turn(*this);
    if (!turn) continue;
    const std::string path = path_of(limit, client);
    Result<Window> window = load(path);
    if (window) edit(*window);
    if (const Status saved = window ? save(path, *window, limit.period) : window.error(); !saved)
      trouble(saved.error());
    return;
  }
}

std::string FileLedger::path_of(const policy::Limit& limit, const Client& client) const {
  const std::string whose = limit.per == policy::Limit::Per::tool ? "" : std::get<IpAddress>(client).to_string();
  return place_.directory + '/' + short_digest(fmt::format("{}\n{}\n{}", place_.scope, limit.key, whose));
}

Result<Window> FileLedger::load(const std::string& path) const {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return errno == ENOENT ? Result<Window>(Window()) : file_error("read", path);
  const Result<std::string> text = read_rest(file, path, max_file_size);
  if (!text) return text.error();
  if (text->empty()) return Window();
  std::string_view rest = *text;
  const bool is_known = take_until(rest, '\n') == first_line;
  std::optional<Window> window = Window::parse(take_until(rest, '\n'), now() + 1s);
  if (is_known && window) return std::move(*window);
  return Error{Reason::store_unavailable, path + " is damaged; delete it to start that count again"};
}

Status FileLedger::save(const std::string& path, const Window& window, Duration period) {
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file) {
    file = Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    ++files_;
  }
  // Its time of change says when it may be deleted.
  const timespec expiry{.tv_sec = seconds_of(std::max(now(), window.latest()) + period)};
  const std::array times{expiry, expiry};
  const bool saved = file && write_all(file, fmt::format("{}\n{}\n", first_line, window.to_string())) &&
                     ::futimens(file.get(), times.data()) == 0;
  return saved ? Status() : file_error("write", path);
}

void FileLedger::sweep() {
  next_sweep_ = now() + shortest_period;
  files_ = 0;
  for (const std::string& name : names_in(place_.directory)) {
    struct stat status{};
    // A time with a fraction is that of a write, whose process was killed before it could set the expiry.
    const bool has_expired = ::fstatat(directory_.get(), name.c_str(), &status, 0) == 0 &&
                             status.st_mtim.tv_nsec == 0 && status.st_mtim.tv_sec < seconds_of(now());
    if (!has_expired || ::unlinkat(directory_.get(), name.c_str(), 0) != 0) ++files_;
  }
}

Error FileLedger::trouble(const Error& cause) {
  if (std::exchange(reported_, cause.message) != cause.message) report_("limits cannot be counted: " + cause.message);
  return {
      .reason = Reason::store_unavailable, .message = "the proxy cannot count its limits just now", .retry_after = 1};
}

}  // namespace penstock::limits
