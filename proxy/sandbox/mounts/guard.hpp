#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>

#include "proxy/sandbox/mounts/mounter.hpp"

namespace penstock::sandbox {

/// Keeps the view true while the command runs. Where the command works on the user's own directories, a mount covers a
/// file and not its name: a file that is replaced from outside, or a socket that is bound later, needs a new cover.
/// It lives in the sandbox's first process.
class Guard {
 public:
  using Report = std::function<void(const std::string&)>;

  /// Call `check` at least this often. No event announces a socket in a directory that is not watched.
  static constexpr std::chrono::milliseconds interval{200};

  /// `host_sockets` is /proc/net/unix, opened outside the sandbox. A relative path in it is tried in `project`.
  Guard(Mounter mounter, Descriptor host_sockets, std::string project, Report report);

  /// Readable when a watched directory has gained an entry.
  int descriptor() const { return events_.get(); }
  /// If it fails, the sandbox must end.
  Status check();
  /// The part of `check` that matters after the command has ended too.
  void remove_forbidden_files();

 private:
  bool watch_directories();
  void hide_socket(const std::string& path);
  void hide_sockets_beneath(const std::string& directory, int depth);
  void hide_bound_sockets();
  Status hide_new_documents();
  void protect_new_settings();

  Mounter mounter_;
  Descriptor host_sockets_;
  std::string project_;
  Report report_;
  Descriptor events_;
  std::map<std::string, Descriptor> watched_;
};

}  // namespace penstock::sandbox
