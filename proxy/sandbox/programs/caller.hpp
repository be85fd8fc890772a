#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <sys/stat.h>
#include <sys/types.h>

#include "proxy/os/descriptor.hpp"

namespace penstock::sandbox {

/// A thread of the sandbox that waits in a system call, as penstock sees it from outside. Its other threads may change
/// any of this meanwhile.
class Caller {
 public:
  explicit Caller(pid_t thread) : thread_(thread), directory_("/proc/" + std::to_string(thread)) {}

  const std::string& directory() const { return directory_; }
  /// Empty if it has no such descriptor.
  Descriptor copy_of(int descriptor) const;
  /// The string, or the pointer, at an address of its memory. Empty if that cannot be read.
  std::string text_at(std::uint64_t address) const;
  std::uint64_t pointer_at(std::uint64_t address) const;
  /// The file to which a path leads, in its own mounts. `base` and an empty path are as in execveat(2).
  std::optional<struct stat> file_at(int base, const std::string& path) const;
  /// Of its executable, or of the script if that is an interpreter.
  std::string program_name() const;

 private:
  pid_t thread_;
  std::string directory_;
};

std::string_view last_name_in(std::string_view path);
/// Such as node or python3.11.
bool is_interpreter(std::string_view name);
/// The number after `key` in a small file of /proc.
std::optional<std::uint64_t> number_in(const std::string& path, std::string_view key);

}  // namespace penstock::sandbox
