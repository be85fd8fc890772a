#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "policy/base/clock.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::server {

/// Tells when files have changed, and whether their writers have finished. For one thread.
///
/// Changes are found by comparing what stat says, which follows links and works on any file system. inotify only adds
/// whether a writer has yet to close a file.
class FileWatch {
 public:
  /// Not every change is followed by a close, so one that is this old counts as finished.
  static constexpr Duration longest_write = std::chrono::minutes(1);

  /// Unset unless it is a regular file.
  using Version = std::optional<std::array<std::int64_t, 5>>;
  static Version version_of(const std::string& path);

  explicit FileWatch(const Clock& clock);

  /// Watches the file, and takes this version for the one that is known.
  void note_read(const std::string& path, const Version& version);
  void keep_only(const std::set<std::string>& paths);

  /// Call it regularly. Gives the files that are not as they were read, are as at the last call, and have no writer.
  std::set<std::string> settled_changes();
  /// Whether the file is still this version, and has no writer.
  bool is_whole(const std::string& path, const Version& version);

 private:
  struct File {
    Version read;
    Version seen;
    int own_watch = -1;
    int directory_watch = -1;
    std::string name;  // Within that directory.
    std::optional<Instant> written_at;
  };

  void take_events();
  void follow(const std::string& path, File& file);
  void watch(int& slot, const std::string& path);
  void release(int watch);
  bool has_writer(const File& file) const { return file.written_at && clock_.now() - *file.written_at < longest_write; }

  const Clock& clock_;
  Descriptor events_;
  std::map<std::string, File> files_;
};

}  // namespace penstock::server
