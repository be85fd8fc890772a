#include "proxy/audit/rotation.hpp"

#include <cerrno>
#include <cstdio>

#include <fmt/core.h>
#include <sys/stat.h>

#include "policy/types/file.hpp"
#include "proxy/audit/destination.hpp"
#include "proxy/audit/rotated.hpp"
#include "proxy/audit/tail.hpp"

namespace penstock::audit {

Status check_rotatable(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) return {};
  return Error{Reason::bad_configuration,
               fmt::format("audit.max_size renames the log, but {} is a link or not a regular file; name the file "
                           "itself, or remove max_size",
                           path)};
}

Status set_aside(const std::string& path, std::uint64_t last_number, const Rotation& rotation) {
  const std::string name = rotated_name(path, last_number);
  std::vector<std::string> older = rotated_files(path);
  // Those of another chain would be overwritten, or outlive newer ones.
  if (!older.empty() && older.back() >= name) {
    return Error{Reason::bad_configuration,
                 fmt::format("{} is not older than the audit log {}; move it away", older.back(), path)};
  }
  if (std::rename(path.c_str(), name.c_str()) != 0) return file_error("rename the audit log", path);
  for (std::size_t index = 0; rotation.keep && older.size() - index >= *rotation.keep; ++index) {
    ::unlink(older[index].c_str());
  }
  return {};
}

Status rotate_if_full(const std::string& path, const Rotation& rotation) {
  if (Status fit = check_rotatable(path); !fit) return fit;
  const Result<Destination> file = Destination::open(path);
  if (!file) return file.error();
  if (file->size() < rotation.max_size) return {};
  const Result<Tail> tail = read_tail(file->descriptor(), path);
  if (!tail) return tail.error();
  if (tail->lacks_newline || !tail->torn.empty()) return {};
  if (Status moved = set_aside(path, tail->last_number, rotation); !moved) return moved;
  const Result<Destination> next = Destination::open(path);
  return next ? Status() : next.error();
}

}  // namespace penstock::audit
