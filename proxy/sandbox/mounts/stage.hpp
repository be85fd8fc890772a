#pragma once

#include <string>
#include <vector>

#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"
#include "proxy/sandbox/files/view.hpp"

namespace penstock::sandbox {

/// The workshop in which the command's mounts are made: a tmpfs that is the working directory of the sandbox's first
/// process, and that the command cannot reach. Each method that makes a mount returns it detached, or else sets errno.
class Stage {
 public:
  /// `layer` is the directory for copy-on-write places, or empty to keep their writes in memory.
  static Result<Stage> set_up(std::string layer);

  /// The files as the user has them.
  const Descriptor& host() const { return host_; }
  /// A path in `host` for calls that take no descriptor.
  static std::string host_path(const std::string& path) { return "host" + path; }

  /// A new, empty directory. The path is relative to the stage.
  std::string new_directory(mode_t mode);
  /// Adds an entry at a relative path in such a directory, with its parents. `mode` gives its type: a directory, a file
  /// that holds `text`, a link to `text`, or, as S_IFCHR, an overlay's whiteout. Parents have the permissions of their
  /// counterparts beneath `real`.
  static bool add_entry(const std::string& directory, const std::string& real, const std::string& relative, mode_t mode,
                        const std::string& text = {});

  static Descriptor bind(const std::string& path, bool is_writable);
  /// A read-only file or link of its own.
  Descriptor new_file(mode_t mode, const std::string& text);
  /// `layers` are stage directories or host paths, the topmost first.
  static Descriptor read_only_overlay(const std::vector<std::string>& layers);
  /// Writes land in the part of the run's layer that is kept for `path`, or in memory if that cannot be used.
  Descriptor writable_overlay(const std::vector<std::string>& layers, const std::string& path);
  bool has_lost_writes() const { return has_lost_writes_; }

 private:
  Descriptor host_;
  std::string layer_;
  int count_ = 0;
  bool has_lost_writes_ = false;
};

/// Where, in a run's layer, the writes beneath a copy-on-write path land.
std::string written_files_in(const std::string& layer, const std::string& path);

}  // namespace penstock::sandbox
