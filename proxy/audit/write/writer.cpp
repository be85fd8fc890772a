#include "proxy/audit/write/writer.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/format.h>
#include <unistd.h>

#include "policy/base/text.hpp"
#include "proxy/audit/write/recent_lines.hpp"

namespace penstock::audit {
namespace {

using namespace std::chrono_literals;

// A batch is gathered for a quarter of the 100 ms that a record may take, or until it is this large.
constexpr auto gathering_time = 25ms;
constexpr std::size_t batch_size = std::size_t{256} << 10;
constexpr auto retry_interval = 100ms;
constexpr auto stream_lock_interval = 1ms;
constexpr std::string_view without_spool = "; without it, each request waits for the audit log";
constexpr std::string_view backlog_is_full = "its backlog is full";

// With every signal blocked, a closed pipe or a file size limit is an error to report and not the end of the process.
template <class Function>
std::thread start_without_signals(Function function) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::sigdelset(&all, SIGBUS);  // The spool handles it.
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread(std::move(function));
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

}  // namespace

Writer::Writer(Setup setup, const Clock& clock, Bounds bounds, Report report, const Keeping& keeping)
    : destination_(std::move(setup.destination)),
      stderr_(Destination::inherit(STDERR_FILENO, "stderr")),
      report_(std::move(report)),
      clock_(clock),
      bounds_(bounds),
      is_file_(setup.is_file),
      syncs_(keeping.sync),
      reopens_(keeping.reopens && is_file_),
      shared_((keeping.shared || keeping.joins) && is_file_),
      recent_(keeping.recent),
      on_written_(keeping.on_written),
      rotation_(keeping.rotation),
      chain_(std::move(setup.chain)),
      wants_sharing_(keeping.shared && is_file_),
      shares_stream_(keeping.joins && !is_file_),
      spool_(setup.spool ? std::move(*setup.spool) : nullptr) {
  const std::string warning = setup.spool ? recover() : setup.spool.error().message + std::string(without_spool);
  if (!shared_) recover_others();
  thread_ = start_without_signals([this, warning, resumption = std::move(setup.resumption)] {
    if (!warning.empty()) tell_operator("warning: " + warning);
    if (run(resumption) && spool_) spool_->remove();
  });
}

std::string Writer::recover() {
  const std::optional<Spool::Remains> remains = spool_ ? spool_->recover(destination_) : std::nullopt;
  if (!remains) return {};
  for (const auto& [members, cell] : remains->records) {
    queue_.append(members).push_back('\n');
    cells_.push_back(cell);
  }
  backlog_ = queue_.size();
  return note_unclean_stop(*remains);
}

bool Writer::recover_others() {
  if (!spool_) return true;
  const Spool::Others others = spool_->others(destination_);
  for (const std::unique_ptr<Spool>& other : others.abandoned) {
    std::unique_lock lock(mutex_);  // All spools use one hasher.
    const std::optional<Spool::Remains> remains = other->recover(destination_);
    lock.unlock();
    if (remains) {
      for (const Spool::Kept& kept : remains->records) enqueue(kept.members + '\n');
      tell_operator("warning: " + note_unclean_stop(*remains));
    }
    other->remove();
  }
  return !others.is_any_in_use;
}

std::string Writer::note_unclean_stop(const Spool::Remains& remains) {
  std::string message = fmt::format(
      "the proxy did not stop cleanly last time; {} records were recovered from its spool", remains.records.size());
  if (remains.unreadable != 0) message += fmt::format(", and {} were damaged or had another key", remains.unreadable);
  std::string line;
  append_members(line, {.event = Event::unclean_stop, .message = message}, clock_.wall_time());
  enqueue(line + '\n');
  return message;
}

Writer::~Writer() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

Cell Writer::spool(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  return spool_ && !is_spool_lost_ ? spool_->put(line.substr(0, line.size() - 1)) : Cell::none;
}

void Writer::mend_spool() {
  std::unique_lock lock(mutex_);
  const Result<bool> mended = spool_ && !closing_ ? spool_->mend() : false;
  const bool was_lost = std::exchange(is_spool_lost_, !mended);
  lock.unlock();
  if (mended && *mended) tell_operator("the audit log's spool was deleted or truncated, so it has been made anew");
  if (!mended && !was_lost) tell_operator("warning: " + mended.error().message + std::string(without_spool));
}

void Writer::drop(Cell cell) {
  const std::scoped_lock lock(mutex_);
  spool_->free(cell);
}

bool Writer::enqueue(std::string_view line, Cell replaced) {
  std::unique_lock lock(mutex_);
  if (backlog_ >= bounds_.memory) {
    ++lost_;
    if (spool_) spool_->free(replaced);
    return false;
  }
  // A record that finds no cell keeps that of the one it replaces, which is better than no trace.
  const Cell cell = spool_ ? spool_->put(line.substr(0, line.size() - 1)) : Cell::none;
  if (cell != Cell::none) spool_->free(replaced);
  cells_.push_back(cell != Cell::none ? cell : replaced);
  const bool fills_spool = cells_.size() == Spool::cell_count / 4;
  const std::size_t queued = queue_.size();
  queue_ += line;
  backlog_ += line.size();
  if (backlog_ >= bounds_.backlog) full_ = true;
  lock.unlock();
  if (queued == 0 || fills_spool || (queued < batch_size && queued + line.size() >= batch_size)) wake_.notify_one();
  return true;
}

void Writer::commit(Committed done) {
  std::unique_lock lock(mutex_);
  commits_.push_back(std::move(done));
  const bool is_first = commits_.size() == 1;
  lock.unlock();
  if (is_first) wake_.notify_one();
}

void Writer::share(Committed done) {
  if (!is_file_) {
    shares_stream_ = true;
    return done(true);
  }
  wants_sharing_ = true;
  commit(std::move(done));
}

void Writer::unshare() {
  {
    const std::scoped_lock lock(mutex_);
    wants_sharing_ = false;
  }
  wake_.notify_one();
}

bool Writer::run(const Chain::Resumption& resumption) {
  if (resumption.last_link_fails) {
    tell_operator(fmt::format("warning: the chain in {} does not verify: it was edited, or audit.key has changed",
                              destination_.name()));
  }
  if (!shared_) unwritten_ = resumption.repair;  // A shared file is repaired during a turn.
  if (!deliver(unwritten_.size())) return give_up({});

  std::string batch;
  while (take_batch(batch)) {
    if (std::string_view rest = batch; !write_batch(rest)) return give_up(rest);
    if (syncs_ && !batch_commits_.empty() && !sync()) return give_up({});
    settle_commits(true);
    batch.clear();
    if (batch.capacity() > 4 * batch_size) batch.shrink_to_fit();
  }
  return !syncs_ || sync();
}

// False when the log is closing and nothing is left.
bool Writer::take_batch(std::string& batch) {
  std::unique_lock lock(mutex_);
  const auto has_work = [this] { return closing_ || !queue_.empty() || lost_ > 0 || !commits_.empty(); };
  wake_.wait(lock, [&] { return has_work() || seeks_sole_use(); });
  // Nothing says when the other process has gone, so an empty batch looks.
  if (!wake_.wait_for(lock, retry_interval, has_work)) return true;
  wake_.wait_for(lock, gathering_time, [this] {
    return closing_ || queue_.size() >= batch_size || cells_.size() >= Spool::cell_count / 4 || !commits_.empty();
  });
  batch_commits_.swap(commits_);
  batch.swap(queue_);
  batch_cells_.swap(cells_);
  if (lost_ > 0) {
    const std::size_t size_before = batch.size();
    const auto message = fmt::format("{} records were dropped because the backlog was full", std::exchange(lost_, 0));
    append_members(batch, {.event = Event::lost, .message = message}, clock_.wall_time());
    batch += '\n';
    batch_cells_.push_back(Cell::none);
    backlog_ += batch.size() - size_before;
  }
  return !batch.empty() || !batch_commits_.empty();
}

bool Writer::write_batch(std::string_view& batch) {
  mend_spool();
  if (reopens_ && shared_ && destination_.is_displaced() && !move_with_the_other()) return false;
  if (seeks_sole_use() && !end_sharing()) return false;
  if (reopens_ && !shared_ && destination_.is_displaced() && !reopen()) return false;
  if (wants_sharing_ && !std::exchange(shared_, true)) destination_.share();
  if (batch.empty() && shared_) return true;
  std::optional<Destination::Turn> turn;
  if (shared_) turn.emplace(destination_.descriptor());
  const std::uint64_t size = is_file_ ? destination_.size() : 0;
  if (turn && size != size_after_batch_ && !catch_up()) return false;
  if (size_after_batch_ && size < *size_after_batch_ && !report_truncation(size)) return false;
  while (!batch.empty()) {
    if (!write_slice(batch)) return false;
  }
  if (is_file_) size_after_batch_ = destination_.size();
  return true;
}

// Whichever process comes first carries the chain over to the new file, and the other catches up there.
bool Writer::move_with_the_other() {
  if (const Destination::Turn turn(destination_.descriptor()); destination_.size() != size_after_batch_ && !catch_up())
    return false;
  return reopen();
}

bool Writer::end_sharing() {
  const Destination::Turn turn(destination_.descriptor());
  if (!recover_others() || !destination_.claim()) return true;
  shared_ = false;
  return destination_.size() == size_after_batch_ || catch_up();
}

bool Writer::report_truncation(std::uint64_t size) {
  const std::string message = fmt::format("the audit log was cut from {} to {} bytes while it was being written",
                                          size_after_batch_.value_or(0), size);
  tell_operator("warning: " + message);
  char last = '\n';
  const auto end = static_cast<off_t>(destination_.size());
  const bool ends_mid_line =
      end > 0 && ::pread(destination_.descriptor().get(), &last, 1, end - 1) == 1 && last != '\n';
  output_ = ends_mid_line ? "\n" : "";
  std::string members;
  append_members(members, {.event = Event::lost, .message = message}, clock_.wall_time());
  const std::size_t start = output_.size();
  chain_.append_line(output_, members);
  unwritten_ = output_;
  if (!deliver(unwritten_.size())) return false;
  pass_on(output_.substr(start));
  return true;
}

void Writer::pass_on(const std::string& lines) const {
  if (recent_ != nullptr) recent_->add(lines, chain_.last_number());
  if (on_written_) on_written_(lines);
}

// Carries on from the last line that another writer added.
bool Writer::catch_up() {
  const bool resumed = persist([this]() -> Result<bool> {
    auto resumption = chain_.resume(destination_.descriptor(), destination_.name(), clock_.wall_time());
    if (!resumption) return resumption.error();
    output_ = std::move(resumption->repair);
    return true;
  });
  if (!resumed) return false;
  unwritten_ = output_;
  return deliver(unwritten_.size());
}

// A slice at a time, so that a long backlog is not held twice.
bool Writer::write_slice(std::string_view& batch) {
  const std::size_t size_before = batch.size();
  const std::uint64_t file_size = rotation_ ? destination_.size() : 0;
  std::size_t fitting = 0;  // How much of the output belongs in this file.
  std::size_t fitting_count = 0;
  output_.clear();
  while (!batch.empty() && fitting == output_.size() && fitting < batch_size) {
    chain_.append_line(output_, take_until(batch, '\n'));
    const bool is_first_line = file_size + fitting == 0;
    const bool fits = !rotation_ || shared_ || file_size + output_.size() <= excused_size_ + rotation_->max_size;
    if (!is_first_line && !fits) continue;
    fitting = output_.size();
    ++fitting_count;
  }
  unwritten_ = output_;
  if (!deliver_records(fitting, fitting_count)) return false;
  if (!unwritten_.empty() && !(rotate(chain_.last_number() - 1) && deliver_records(unwritten_.size(), 1))) return false;
  pass_on(output_);
  release(size_before - batch.size());
  return true;
}

bool Writer::deliver_records(std::size_t size, std::size_t count) {
  if (spool_) spool_->note_log_size(destination_.size());
  if (!deliver(size)) return false;
  const std::scoped_lock lock(mutex_);
  for (; count > 0; --count, batch_cells_.pop_front()) {
    if (spool_) spool_->free(batch_cells_.front());
  }
  return true;
}

bool Writer::deliver(std::size_t size) {
  const std::function<Result<bool>()> write_some = [this, &size]() -> Result<bool> {
    const auto written = destination_.write_some(unwritten_.substr(0, size));
    if (!written) return written.error();
    unwritten_.remove_prefix(*written);
    size -= *written;
    return *written > 0;
  };
  const auto lock_stream = [this]() -> Result<bool> {
    if (destination_.try_lock_stream()) return true;
    std::this_thread::sleep_for(stream_lock_interval);
    return false;
  };
  const bool locks = shares_stream_ && size > 0;
  bool is_going = !locks || persist(lock_stream);
  while (is_going && size > 0) is_going = persist(write_some);
  if (locks) destination_.unlock_stream();
  return is_going;
}

bool Writer::rotate(std::uint64_t last_number) {
  if (syncs_ && !sync()) return false;
  const std::string path = destination_.name();
  // A file that is too large is better than refusing every request.
  if (const Status moved = set_aside(path, last_number, *rotation_); !moved) {
    tell_operator("the audit log is not rotated: " + moved.error().message);
    excused_size_ = destination_.size();
    return true;
  }
  return persist([&]() -> Result<bool> {
    Result<Destination> next = Destination::open(path);
    if (!next) return next.error();
    write_next_to(std::move(*next));
    return true;
  });
}

// Writes to a deleted file succeed, and nobody could ever read them.
bool Writer::reopen() {
  return persist([this]() -> Result<bool> {
    using Writers = Destination::Writers;
    Result<Destination> next = Destination::open(destination_.name(), shared_ ? Writers::many : Writers::one);
    if (!next) return destination_.is_deleted() ? next.error() : Result<bool>(true);
    write_next_to(std::move(*next));
    if (shared_) size_after_batch_ = 0;  // The other process may have written there already.
    tell_operator(
        fmt::format("the audit log {} was moved or deleted, so it has been opened anew", destination_.name()));
    return true;
  });
}

void Writer::write_next_to(Destination next) {
  destination_ = std::move(next);
  size_after_batch_.reset();
  excused_size_ = 0;
  name_is_synced_ = false;
}

bool Writer::sync() {
  return persist([this]() -> Result<bool> {
    Status synced = destination_.sync();
    if (synced && !name_is_synced_) synced = destination_.sync_name();
    if (!synced) return synced.error();
    name_is_synced_ = true;
    return true;
  });
}

// Retries for as long as the log is open. The waiting is in real time, whatever clock stamps the records.
bool Writer::persist(const std::function<Result<bool>()>& step) {
  for (Instant patience_from = system_clock().now();;) {
    const Result<bool> progressed = step();
    if (!progressed || *progressed) failing_ = !progressed;
    announce_change(progressed ? backlog_is_full : progressed.error().message);
    if (progressed && *progressed) return true;
    if (!progressed) {
      settle_commits(false);
      std::this_thread::sleep_for(retry_interval);
    }
    const Instant now = system_clock().now();
    if (!closing_) {
      patience_from = now;
    } else if (now - patience_from >= bounds_.last_flush) {
      return false;
    }
  }
}

// A failure is also that of the commits behind the batch.
void Writer::settle_commits(bool on_disk) {
  if (!on_disk) {
    const std::scoped_lock lock(mutex_);
    std::ranges::move(commits_, std::back_inserter(batch_commits_));
    commits_.clear();
  }
  for (const Committed& done : batch_commits_) done(on_disk);
  batch_commits_.clear();
}

bool Writer::give_up(std::string_view batch) {
  settle_commits(false);
  const std::scoped_lock lock(mutex_);
  for (const auto lines : {unwritten_, batch, std::string_view(queue_)}) lost_ += std::ranges::count(lines, '\n');
  if (lost_ == 0) return false;
  tell_operator(fmt::format("{} audit records could not be written to {}{}", lost_, destination_.name(),
                            spool_ ? "; the next start recovers those that fitted its spool" : " and are lost"));
  return false;
}

void Writer::release(std::size_t size) {
  {
    const std::scoped_lock lock(mutex_);
    backlog_ -= size;
    // Not as soon as there is room, or a slow reader would have the log come and go with each slice.
    if (backlog_ <= bounds_.backlog / 2) full_ = false;
  }
  announce_change(backlog_is_full);
}

void Writer::announce_change(std::string_view cause) {
  if (available() == announced_available_) return;
  announced_available_ = !announced_available_;
  tell_operator(announced_available_ ? "the audit log is being written again"
                                     : fmt::format("the audit log is unavailable, so new requests get 503: {}", cause));
}

// One try, since stderr may be the very pipe that is stuck.
void Writer::tell_operator(std::string_view message) const {
  if (report_) return report_(std::string(message));
  if (stderr_) std::ignore = stderr_->write_some(fmt::format("penstock: {}\n", message));
}

}  // namespace penstock::audit
