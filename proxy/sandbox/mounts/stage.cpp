#include "proxy/sandbox/mounts/stage.hpp"

#include <cerrno>
#include <filesystem>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "policy/base/encoding.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/mounts/mount_calls.hpp"

namespace penstock::sandbox {
namespace {

constexpr unsigned plain = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;

Descriptor open_path(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

/// Names directories by descriptor in an overlay's options, where `:` and `,` in a path would be taken for syntax.
class OverlayPaths {
 public:
  std::string name(const std::string& path) {
    return Stage::host_path(fmt::format("/proc/self/fd/{}", open_.emplace_back(open_path(path)).get()));
  }
  std::string name_all(const std::vector<std::string>& paths) {
    std::string names;
    for (const std::string& path : paths) names += (names.empty() ? "" : ":") + name(path);
    return names;
  }

 private:
  std::vector<Descriptor> open_;
};

Descriptor overlay_writing_to(const std::vector<std::string>& layers, const std::string& files) {
  const std::string work = parent_of(files) + "/work";
  for (const std::string& directory : {parent_of(files), files, work}) ::mkdir(directory.c_str(), 0700);
  // `volatile` spares the end of each run a sync of the whole disk. It leaves a mark that would stop the next mount.
  std::error_code ignored;
  std::filesystem::remove_all(work + "/work/incompat", ignored);
  OverlayPaths paths;
  return make_file_system("overlay",
                          {{"lowerdir", paths.name_all(layers)},
                           {"upperdir", paths.name(files)},
                           {"workdir", paths.name(work)},
                           {"userxattr", ""},
                           {"volatile", ""}},
                          plain);
}

}  // namespace

std::string written_files_in(const std::string& layer, const std::string& path) {
  return fmt::format("{}/{}/files", layer, short_digest(path));
}

Result<Stage> Stage::set_up(std::string layer) {
  const Descriptor root = open_path("/");
  if (!change_tree(root, 0, MS_PRIVATE)) return file_error("detach", "the mounts");
  const Descriptor copy = copy_tree(root);
  // These mounts stay in the namespace, where a writable /sys would let a nested sandbox mount another.
  if (!change_tree(root, MOUNT_ATTR_RDONLY)) return file_error("protect", "the system's mounts");
  const Descriptor memory = make_file_system("tmpfs", {{"mode", "700"}}, plain);
  const bool is_set = attach(memory, open_path("/proc")) && ::fchdir(memory.get()) == 0 && ::mkdir("host", 0700) == 0 &&
                      attach(copy, open_path("host"));
  if (!is_set) return file_error("mount", "a tmpfs");
  Stage stage;
  stage.host_ = open_path("host");
  stage.layer_ = std::move(layer);
  return stage;
}

std::string Stage::new_directory(mode_t mode) {
  std::string name = std::to_string(++count_);
  ::mkdir(name.c_str(), mode & ALLPERMS);
  return name;
}

bool Stage::add_entry(const std::string& directory, const std::string& real, const std::string& relative, mode_t mode,
                      const std::string& text) {
  for (auto end = relative.find('/', 1); end != std::string::npos; end = relative.find('/', end + 1)) {
    const std::string part = relative.substr(0, end);
    if (mode_of(directory + part) != 0) continue;
    const mode_t permissions = mode_of(host_path(real + part)) & ACCESSPERMS;
    ::mkdir((directory + part).c_str(), permissions | S_IRWXU);
  }
  const std::string path = directory + relative;
  if (S_ISREG(mode)) return create_file(path, text, mode & ALLPERMS).has_value();
  const int failed = S_ISDIR(mode)   ? ::mkdir(path.c_str(), mode & ALLPERMS)
                     : S_ISLNK(mode) ? ::symlink(text.c_str(), path.c_str())
                                     : ::mknod(path.c_str(), S_IFCHR, 0);
  // A whiteout may lie beneath another.
  return failed == 0 || errno == EEXIST || (S_ISCHR(mode) && errno == ENOTDIR);
}

Descriptor Stage::bind(const std::string& path, bool is_writable) {
  return copy_tree(open_path(path), is_writable ? 0 : MOUNT_ATTR_RDONLY);
}

Descriptor Stage::new_file(mode_t mode, const std::string& text) {
  const std::string name = '/' + std::to_string(++count_);
  return add_entry(".", "", name, mode, text) ? bind('.' + name, false) : Descriptor();
}

Descriptor Stage::read_only_overlay(const std::vector<std::string>& layers) {
  OverlayPaths paths;
  return make_file_system("overlay", {{"lowerdir", paths.name_all(layers)}, {"userxattr", ""}},
                          plain | MOUNT_ATTR_RDONLY);
}

Descriptor Stage::writable_overlay(const std::vector<std::string>& layers, const std::string& path) {
  if (!layer_.empty()) {
    if (Descriptor kept = overlay_writing_to(layers, host_path(written_files_in(layer_, path)))) return kept;
  }
  Descriptor in_memory = overlay_writing_to(layers, new_directory(0700) + "/files");
  has_lost_writes_ = has_lost_writes_ || in_memory;
  return in_memory;
}

}  // namespace penstock::sandbox
