#include "proxy/sandbox/project/survey.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <memory>

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

namespace penstock::sandbox {
namespace {

// The settings that are files, which can change while their directory does not.
constexpr std::array settings_files{".mcp.json", ".envrc", ".git"};
// Builds remove these whole, which a protected path inside would prevent.
constexpr std::array<std::string_view, 7> generated{"node_modules", "build", "_build", "target", "dist", "out", "venv"};
constexpr std::size_t max_searched_at_start = 200;
constexpr int max_depth = 200;
constexpr int max_shared_depth = 3;
constexpr std::size_t least_to_share = 8;

bool is_settings_name(std::string_view name) {
  return name.starts_with('.') && std::ranges::count(settings_names, name) != 0;
}

// Each subdirectory adds a link. Not listing the directories that have none keeps a large project's search short.
bool has_no_subdirectory(const struct stat& status) { return status.st_nlink == 2; }

bool may_be_directory(const dirent& entry) { return entry.d_type == DT_DIR || entry.d_type == DT_UNKNOWN; }

bool is_since(std::timespec time, std::timespec since) {
  return std::tie(time.tv_sec, time.tv_nsec) >= std::tie(since.tv_sec, since.tv_nsec);
}

/// An open directory and what it holds.
struct Listing {
  Listing(int parent, const char* name) {
    const int number = ::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (number >= 0) stream.reset(::fdopendir(number));
  }
  const dirent* next() const {
    const dirent* entry = ::readdir(stream.get());
    const std::string_view name = entry != nullptr ? entry->d_name : "";
    return name == "." || name == ".." ? next() : entry;
  }
  int descriptor() const { return ::dirfd(stream.get()); }

  std::unique_ptr<DIR, decltype([](DIR* open) { ::closedir(open); })> stream;
};

class Survey {
 public:
  Survey(const View& view, const std::set<std::string>& known_repositories, std::timespec since)
      : view_(view), known_repositories_(known_repositories), since_(since) {}

  /// `in_package` is set beneath node_modules and its like, where settings are common and no editor opens them.
  void visit(int parent, const char* name, const std::string& path, int depth, bool in_package) {
    struct stat status{};
    if (::fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(status.st_mode)) return;
    const bool is_changed = is_since(status.st_ctim, since_);
    if (!is_changed && has_no_subdirectory(status)) {
      if (in_package) return;
      for (const char* file : settings_files) note_if_changed(parent, child_of(name, file), path, file);
      return;
    }
    const Listing listing(parent, name);
    if (!listing.stream || depth == max_depth) {
      if (is_changed && view_.is_writable(path)) found.insert(path);
      return;
    }

    std::vector<std::string> directories;
    int signs_of_git = 0;
    while (const dirent* entry = listing.next()) {
      const std::string_view child = entry->d_name;
      if (child == "HEAD" || child == "refs" || child == "objects") ++signs_of_git;
      if (child == "commondir") signs_of_git += 2;
      if ((is_settings_name(child) && !in_package) || (child == ".git" && entry->d_type != DT_DIR)) {
        note_if_changed(listing.descriptor(), entry->d_name, path, entry->d_name);
      } else if (may_be_directory(*entry)) {
        directories.emplace_back(child);
      }
    }
    // git takes any directory with these files for a repository, whatever its name.
    const bool is_git_directory = signs_of_git >= 3;
    if (is_git_directory && !is_protected_repository(path)) {
      const auto has_changed_part = [&](const char* part) { return has_changed(listing.descriptor(), part, 0); };
      if (is_changed ||
          std::ranges::any_of(std::array{"config", "config.worktree", "commondir", "hooks"}, has_changed_part)) {
        found.insert(path);
      }
    }
    const bool is_known = is_git_directory && known_repositories_.contains(path);
    if (is_known) std::erase(directories, "objects");
    const auto visit_child = [&](Survey& by, const std::string& child) {
      const bool holds_packages = child == "node_modules" || child == "site-packages";
      by.visit(listing.descriptor(), child.c_str(), child_of(path, child), depth + 1, in_package || holds_packages);
    };
    std::atomic<std::size_t> next = 0;
    const auto visit_rest = [&](Survey& by) {
      for (std::size_t index = 0; (index = next++) < directories.size();) visit_child(by, directories[index]);
    };
    // The first wide directory on each way down is shared with a second thread.
    if (is_shared_ || depth > max_shared_depth || directories.size() < least_to_share) return visit_rest(*this);
    Survey helper(view_, known_repositories_, since_);
    is_shared_ = helper.is_shared_ = true;
    std::future<void> helping = std::async(std::launch::async, visit_rest, std::ref(helper));
    visit_rest(*this);
    helping.get();
    found.merge(helper.found);
    is_shared_ = false;
  }

  std::set<std::string> found;

 private:
  bool is_protected_repository(const std::string& path) const {
    return known_repositories_.contains(path) || !view_.is_writable(path + "/commondir");
  }

  void note_if_changed(int parent, const std::string& relative, const std::string& directory, const char* name) {
    if (!has_changed(parent, relative.c_str(), 0)) return;
    if (std::string path = child_of(directory, name); !view_.places().contains(path) && view_.is_writable(path)) {
      found.insert(std::move(path));
    }
  }

  bool has_changed(int parent, const char* name, int depth) const {
    struct stat status{};
    if (::fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return false;
    if (is_since(status.st_ctim, since_)) return true;
    if (!S_ISDIR(status.st_mode) || depth == max_depth) return false;
    const Listing listing(parent, name);
    while (const dirent* entry = listing.stream ? listing.next() : nullptr) {
      if (has_changed(listing.descriptor(), entry->d_name, depth + 1)) return true;
    }
    return false;
  }

  const View& view_;
  const std::set<std::string>& known_repositories_;
  std::timespec since_;
  bool is_shared_ = false;
};

}  // namespace

std::vector<std::string> find_settings(const std::string& directory, int levels_below) {
  std::vector<std::string> found;
  std::vector<std::pair<std::string, int>> queue{{directory, levels_below}};
  for (std::size_t next = 0; next < std::min(queue.size(), max_searched_at_start); ++next) {
    const auto [path, levels] = queue[next];
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) continue;
    if (next > 0 && has_no_subdirectory(status)) {
      for (const char* name : settings_files) {
        if (mode_of(child_of(path, name)) != 0) found.push_back(child_of(path, name));
      }
      continue;
    }
    const Listing listing(AT_FDCWD, path.c_str());
    while (const dirent* entry = listing.stream ? listing.next() : nullptr) {
      const std::string_view name = entry->d_name;
      if (name == ".git" || is_settings_name(name)) found.push_back(child_of(path, entry->d_name));
      if (levels > 0 && may_be_directory(*entry) && !name.starts_with('.') &&
          std::ranges::count(generated, name) == 0) {
        queue.emplace_back(child_of(path, entry->d_name), levels - 1);
      }
    }
  }
  return found;
}

std::set<std::string> find_changed_settings(const std::string& root, const View& view,
                                            const std::set<std::string>& known_repositories, std::timespec since) {
  Survey survey(view, known_repositories, since);
  survey.visit(AT_FDCWD, root.c_str(), root, 0, false);
  return std::move(survey.found);
}

FileIdentity identity_of(const std::string& path) {
  struct statx status{};
  ::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status);
  return {status.stx_ino, static_cast<std::uint64_t>(status.stx_btime.tv_sec), status.stx_btime.tv_nsec};
}

}  // namespace penstock::sandbox
