#include "proxy/audit/write/log.hpp"

#include <fmt/format.h>

#include "proxy/audit/write/writer.hpp"

namespace penstock::audit {

Result<std::unique_ptr<Log>> Log::open(const std::optional<std::string>& path, const Clock& clock, Bounds bounds,
                                       Report report, const Keeping& keeping) {
  const bool has_company = keeping.shared || keeping.joins;
  const auto writers = has_company ? Destination::Writers::many : Destination::Writers::one;
  auto destination = path ? Destination::open(*path, writers) : Destination::inherit(STDOUT_FILENO, "stdout");
  if (!destination) return destination.error();
  const bool is_file = path && destination->is_regular_file();
  if (!is_file && (keeping.sync || keeping.rotation)) {
    return Error{Reason::bad_configuration,
                 fmt::format("audit.{} needs a regular file, which {} is not; set audit.path to one",
                             keeping.sync ? "sync" : "max_size", destination->name())};
  }
  if (keeping.rotation) {
    if (const Status fit = check_rotatable(*path); !fit) return fit.error();
  }
  auto hasher = LineHasher::create(keeping.key);
  if (!hasher) return hasher.error();
  std::string key_check(hasher->hash_of("key check").text());
  Chain chain(std::move(*hasher), keeping.replica);
  std::optional<Destination::Turn> turn;
  if (is_file && has_company) turn.emplace(destination->descriptor());
  if (is_file && keeping.joins && *keeping.joins != key_check && !destination->is_only_writer()) {
    return Error{Reason::bad_configuration,
                 fmt::format("the running process writes {} with another audit.key; with a new key, choose a new "
                             "audit.path too",
                             *path)};
  }
  auto resumption = is_file ? chain.resume(destination->descriptor(), *path, clock.wall_time()) : Chain::Resumption();
  turn.reset();
  if (!resumption) return resumption.error();
  Writer::Setup setup{std::move(*destination), std::move(chain), std::move(*resumption), is_file};
  if (is_file && !keeping.shared) setup.spool = Spool::open(setup.destination, keeping.key);
  auto writer = std::make_unique<Writer>(std::move(setup), clock, bounds, std::move(report), keeping);
  return std::unique_ptr<Log>(new Log(std::move(writer), clock, std::move(key_check)));
}

Log::Log(std::unique_ptr<Writer> writer, const Clock& clock, std::string key_check)
    : writer_(std::move(writer)), clock_(clock), key_check_(std::move(key_check)) {}

Log::~Log() = default;

std::string_view Log::line_of(const Record& record) const {
  thread_local std::string line;
  line.clear();
  if (record.policy.empty()) {
    const std::scoped_lock lock(policy_mutex_);
    Record stamped = record;
    stamped.policy = policy_;
    append_members(line, stamped, clock_.wall_time());
  } else {
    append_members(line, record, clock_.wall_time());
  }
  return line += '\n';
}

void Log::set_policy(std::string digest) {
  const std::scoped_lock lock(policy_mutex_);
  policy_ = std::move(digest);
}

bool Log::write(const Record& record, Cell replaced) { return writer_->enqueue(line_of(record), replaced); }

void Log::write_refusal(std::string_view client, const Record& record, Cell replaced, bool has_begun) {
  constexpr std::size_t added_by_chain = 128;  // With a replica's name of the usual length.
  const std::string_view line = line_of(record);
  const std::size_t size = line.size() + added_by_chain;
  if (has_begun) {
    refusals_.charge(client, 2 * size, clock_.now());
  } else if (refusals_.absorb(client, record, size, clock_.now())) {
    return drop(replaced);
  }
  writer_->enqueue(line, replaced);
}

bool Log::is_counting(std::string_view client) { return refusals_.is_counting(client, clock_.now()); }

void Log::keep_house() {
  writer_->mend_spool();
  for (const std::string& members : refusals_.take(clock_.now(), clock_.wall_time())) writer_->enqueue(members + '\n');
}

bool Log::is_file() const { return writer_->is_file(); }

Cell Log::spool(const Record& record) { return writer_->spool(line_of(record)); }

void Log::drop(Cell cell) {
  if (cell != Cell::none) writer_->drop(cell);
}

void Log::commit(Committed done) { writer_->commit(std::move(done)); }

void Log::share(Committed done) { writer_->share(std::move(done)); }

void Log::unshare() { writer_->unshare(); }

bool Log::available() const { return writer_->available(); }

}  // namespace penstock::audit
