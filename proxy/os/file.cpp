#include "proxy/os/file.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <sys/stat.h>

#include "policy/base/text.hpp"

namespace penstock {
namespace {

bool is_absolute(const char* path) { return path != nullptr && path[0] == '/'; }

}  // namespace

Error file_error(std::string_view action, std::string_view path) {
  const int cause = errno;
  return {Reason::bad_configuration, fmt::format("cannot {} {}: {}", action, path, describe_errno(cause))};
}

Result<std::string> read_file(const std::string& path, std::size_t max_size) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  return file ? read_rest(file, path, max_size) : file_error("read", path);
}

Result<std::string> read_rest(const Descriptor& file, std::string_view name, std::size_t max_size) {
  std::string content;
  std::array<char, 16384> block;
  while (const auto count = ::read(file.get(), block.data(), block.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return file_error("read", name);
    content.append(block.data(), static_cast<std::size_t>(count));
    if (content.size() > max_size) {
      return Error{Reason::bad_configuration,
                   fmt::format("cannot read {}: it is larger than {} bytes", name, max_size)};
    }
  }
  return content;
}

bool write_all(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto count = ::write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

Status replace_file(const std::string& path, std::string_view content, unsigned mode) {
  std::string draft = path + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return file_error("write", path);
  if (write_all(file, content) && ::fchmod(file.get(), mode) == 0 && ::fsync(file.get()) == 0 &&
      std::rename(draft.c_str(), path.c_str()) == 0) {
    return {};
  }
  Error error = file_error("write", path);
  ::unlink(draft.c_str());
  return error;
}

Status create_file(const std::string& path, std::string_view content, unsigned mode) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) return file_error("create", path);
  if (write_all(file, content)) return {};
  Error error = file_error("write", path);
  ::unlink(path.c_str());
  return error;
}

Status make_private_directory(const std::string& path) {
  std::size_t end = 0;
  while (end != std::string::npos) {
    end = path.find('/', end + 1);
    const std::string directory = path.substr(0, end);
    if (::mkdir(directory.c_str(), 0700) != 0 && errno != EEXIST) return file_error("make the directory", directory);
  }
  return {};
}

bool is_within(std::string_view path, std::string_view directory) {
  return directory == "/" ||
         (path.starts_with(directory) && (path.size() == directory.size() || path[directory.size()] == '/'));
}

std::string real_path(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::canonical(path, ignored);
}

std::vector<std::string> names_in(const std::string& directory) {
  std::vector<std::string> names;
  if (DIR* const stream = ::opendir(directory.c_str())) {
    while (const dirent* entry = ::readdir(stream)) {
      if (const std::string_view name = entry->d_name; name != "." && name != "..") names.emplace_back(name);
    }
    ::closedir(stream);
  }
  std::ranges::sort(names);
  return names;
}

std::string account_home() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  ::getpwuid_r(::geteuid(), &entry, strings.data(), strings.size(), &found);
  return found != nullptr && is_absolute(found->pw_dir) ? found->pw_dir : "";
}

Result<std::string> state_directory() {
  // The XDG specification says to ignore a relative path.
  if (const char* state = std::getenv("XDG_STATE_HOME"); is_absolute(state)) return std::string(state) + "/penstock";

  const char* variable = std::getenv("HOME");
  const std::string home = is_absolute(variable) ? variable : account_home();
  if (!home.empty()) return home + "/.local/state/penstock";
  return Error{Reason::bad_configuration,
               "there is no home directory to keep state in; set XDG_STATE_HOME to an absolute path"};
}

}  // namespace penstock
