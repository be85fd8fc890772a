#include "proxy/audit/write/rotation.hpp"

#include <cerrno>
#include <cstdio>

#include <fmt/format.h>
#include <sys/stat.h>

#include "proxy/audit/write/rotated.hpp"
#include "proxy/audit/write/tail.hpp"
#include "proxy/os/file.hpp"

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

Result<Destination> open_shared(const std::string& path, const std::optional<Rotation>& rotation) {
  Result<Destination> file = Destination::open(path, Destination::Writers::many);
  if (!file || !rotation) return file;
  if (Status fit = check_rotatable(path); !fit) return fit.error();
  if (file->size() < rotation->max_size) return file;
  const Result<bool> rotated = [&]() -> Result<bool> {
    const Destination::Turn turn(file->descriptor());
    if (!file->is_only_writer()) return false;
    const Result<Tail> tail = read_tail(file->descriptor(), path);
    if (!tail) return tail.error();
    if (tail->lacks_newline || !tail->torn.empty()) return false;
    if (Status moved = set_aside(path, tail->last_number, *rotation); !moved) return moved.error();
    return true;
  }();
  if (!rotated) return rotated.error();
  if (*rotated) return Destination::open(path, Destination::Writers::many);
  return file;
}

}  // namespace penstock::audit
