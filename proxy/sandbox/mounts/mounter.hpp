#pragma once

#include <set>
#include <string>
#include <vector>

#include "proxy/sandbox/files/view.hpp"
#include "proxy/sandbox/mounts/stage.hpp"

namespace penstock::sandbox {

/// Carries out a View, in the first process of new user, mount and PID namespaces.
///
/// The command's tree is mounted on top of the old root, which stays in the namespace where no path leads. That is what
/// lets nested sandboxes mount. The kernel refuses to rename or remove a mount point only for a process whose own
/// namespace has the mount, and a nested sandbox can shed every mount that it can reach. So each protected path is also
/// "pinned": mounted onto itself in the tree underneath, which every nested namespace copies and none can reach.
class Mounter {
 public:
  /// Afterwards this process has the command's root, and the stage as its working directory.
  static Result<Mounter> mount(View view, std::string layer);

  /// Mounts and pins again each protected path that was replaced from outside, and those added to the view since.
  Status restore();

  /// Hides a path that has appeared since the start, wherever it is.
  Status hide_now(const std::string& path);

  View& view() { return view_; }
  const Descriptor& root() const { return root_; }
  /// One line for each way in which the view is stricter than planned.
  std::vector<std::string> shortfalls() const;

 private:
  Mounter(View view, Stage stage) : view_(std::move(view)), stage_(std::move(stage)) {}

  /// The place whose mount holds the directory entry for this path.
  const View::Entry& holder_of(const std::string& path) const;
  bool needs_mount(const View::Entry& entry) const;
  mode_t real_mode(const View::Entry& entry) const;

  Status mount_place(const View::Entry& entry);
  Descriptor open_target(const View::Entry& entry);
  Descriptor make_mount(const View::Entry& entry);
  std::string make_skeleton(const std::string& path, mode_t mode);
  std::string make_whiteouts(const std::string& path);
  Descriptor make_overlay(const std::string& path);
  Descriptor make_without_overlay(const std::string& path);
  Status pin();
  Status mount_kernel_files(const Descriptor& proc, const Descriptor& terminals);

  View view_;
  Stage stage_;
  Descriptor root_;
  std::set<std::string> rebuilt_;  // Copy-on-write directories that could not be one overlay.
};

}  // namespace penstock::sandbox
