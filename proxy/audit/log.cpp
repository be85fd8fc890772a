#include "proxy/audit/log.hpp"

#include "proxy/audit/writer.hpp"

namespace penstock::audit {

Result<std::unique_ptr<Log>> Log::open(const std::optional<std::string>& path, const Clock& clock, Bounds bounds,
                                       Report report) {
  auto destination = path ? Destination::open(*path) : Destination::inherit(STDOUT_FILENO, "stdout");
  if (!destination) return destination.error();
  auto chain =
      path && destination->is_regular_file() ? Chain::resume(destination->descriptor(), *path) : Chain::start();
  if (!chain) return chain.error();
  auto writer = std::make_unique<Writer>(std::move(*destination), std::move(*chain), clock, bounds, std::move(report));
  return std::unique_ptr<Log>(new Log(std::move(writer), clock));
}

Log::Log(std::unique_ptr<Writer> writer, const Clock& clock) : writer_(std::move(writer)), clock_(clock) {}

Log::~Log() = default;

void Log::write(const Record& record) {
  thread_local std::string line;
  line.clear();
  append_members(line, record, clock_.wall_time());
  line += '\n';
  writer_->enqueue(line);
}

bool Log::available() const { return writer_->available(); }

}  // namespace penstock::audit
