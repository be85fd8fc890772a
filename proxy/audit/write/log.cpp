#include "proxy/audit/write/log.hpp"

#include <fmt/format.h>

#include "proxy/audit/write/writer.hpp"

namespace penstock::audit {

Result<std::unique_ptr<Log>> Log::open(const std::optional<std::string>& path, const Clock& clock, Bounds bounds,
                                       Report report, const Keeping& keeping) {
  const auto writers = keeping.shared ? Destination::Writers::many : Destination::Writers::one;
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
  Chain chain(std::move(*hasher));
  std::optional<Destination::Turn> turn;
  if (is_file && keeping.shared) turn.emplace(destination->descriptor());
  auto resumption = is_file ? chain.resume(destination->descriptor(), *path, clock.wall_time()) : Chain::Resumption();
  turn.reset();
  if (!resumption) return resumption.error();
  auto writer = std::make_unique<Writer>(std::move(*destination), std::move(chain), std::move(*resumption), clock,
                                         bounds, std::move(report), keeping);
  return std::unique_ptr<Log>(new Log(std::move(writer), clock));
}

Log::Log(std::unique_ptr<Writer> writer, const Clock& clock) : writer_(std::move(writer)), clock_(clock) {}

Log::~Log() = default;

bool Log::write(const Record& record) {
  thread_local std::string line;
  line.clear();
  append_members(line, record, clock_.wall_time());
  line += '\n';
  return writer_->enqueue(line);
}

void Log::commit(Committed done) { writer_->commit(std::move(done)); }

bool Log::available() const { return writer_->available(); }

}  // namespace penstock::audit
