#include "proxy/sandbox/programs/caller.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <climits>

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "policy/base/text.hpp"

namespace penstock::sandbox {
namespace {

/// The sandbox may have put anything at a path that leads through its own mounts, so this never waits.
std::string start_of(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  std::array<char, 2048> bytes;
  return {bytes.data(),
          static_cast<std::size_t>(std::max<ssize_t>(::pread(file.get(), bytes.data(), bytes.size(), 0), 0))};
}

std::string target_of(const std::string& link) {
  std::array<char, PATH_MAX> path;
  return {path.data(),
          static_cast<std::size_t>(std::max<ssize_t>(::readlink(link.c_str(), path.data(), path.size()), 0))};
}

/// The script in an interpreter's command line, or the title that the script has put in its place.
std::string_view script_in(std::string_view line) {
  std::string_view first = take_until(line, '\0');
  first = last_name_in(take_until(first, ' '));
  if (!is_interpreter(first)) return first;
  while (!line.empty()) {
    const std::string_view word = take_until(line, '\0');
    if (word == "-" || word == "-c" || word == "-e" || word == "-p" || word == "--eval") break;
    if (!word.starts_with('-')) return last_name_in(word);
  }
  return {};
}

}  // namespace

std::string_view last_name_in(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_interpreter(std::string_view name) {
  constexpr std::string_view interpreters[] = {"node", "nodejs", "python", "pypy", "ruby",
                                               "perl", "bash",   "dash",   "sh",   "zsh"};
  return std::ranges::count(interpreters, name.substr(0, name.find_last_not_of("0123456789.") + 1)) != 0;
}

std::optional<std::uint64_t> number_in(const std::string& path, std::string_view key) {
  const std::string text = start_of(path);
  const std::size_t found = text.find(key);
  if (found == std::string::npos) return std::nullopt;
  const std::string_view rest = trim(std::string_view(text).substr(found + key.size()));
  return parse_unsigned(rest.substr(0, rest.find_first_of(" \t\n")));
}

Descriptor Caller::copy_of(int descriptor) const {
  const auto open = [](std::uint64_t process) {
    return Descriptor(static_cast<int>(::syscall(SYS_pidfd_open, process, 0)));
  };
  Descriptor process = open(thread_);
  if (!process) process = open(number_in(directory_ + "/status", "\nTgid:").value_or(0));
  return Descriptor(static_cast<int>(::syscall(SYS_pidfd_getfd, process.get(), descriptor, 0)));
}

std::string Caller::text_at(std::uint64_t address) const {
  std::array<char, PATH_MAX> bytes;
  const iovec ours{bytes.data(), bytes.size()};
  const iovec theirs{std::bit_cast<void*>(address), bytes.size()};
  // It stops at the first page that is not there.
  const std::string_view read(bytes.data(), std::max<ssize_t>(::process_vm_readv(thread_, &ours, 1, &theirs, 1, 0), 0));
  return std::string(read.substr(0, read.find('\0')));
}

std::uint64_t Caller::pointer_at(std::uint64_t address) const {
  std::uint64_t pointer = 0;
  const iovec ours{&pointer, sizeof pointer};
  const iovec theirs{std::bit_cast<void*>(address), sizeof pointer};
  return ::process_vm_readv(thread_, &ours, 1, &theirs, 1, 0) == sizeof pointer ? pointer : 0;
}

std::optional<struct stat> Caller::file_at(int base, const std::string& path) const {
  Descriptor file = base == AT_FDCWD || path.starts_with('/') ? Descriptor() : copy_of(base);
  if (!path.empty()) {
    std::string whole = path;
    if (!path.starts_with('/')) {
      whole.insert(0, target_of(file ? "/proc/self/fd/" + std::to_string(file.get()) : directory_ + "/cwd") + '/');
    }
    const Descriptor root(::open((directory_ + "/root").c_str(), O_PATH | O_CLOEXEC));
    const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    // The kernel gives up on a `..` if anything on the machine was renamed meanwhile.
    constexpr int max_attempts = 100;
    for (int attempt = 0; attempt == 0 || (!file && errno == EAGAIN && attempt < max_attempts); ++attempt) {
      file = Descriptor(static_cast<int>(::syscall(SYS_openat2, root.get(), whole.c_str(), &how, sizeof how)));
    }
  }
  struct stat status{};
  return file && ::fstat(file.get(), &status) == 0 ? std::optional(status) : std::nullopt;
}

std::string Caller::program_name() const {
  std::string executable(last_name_in(target_of(directory_ + "/exe")));
  if (constexpr std::string_view mark = " (deleted)"; executable.ends_with(mark))
    executable.resize(executable.size() - mark.size());
  // An installer may name the file after its version.
  if (executable.empty() || (!is_digit(executable.front()) && !is_interpreter(executable))) return executable;
  const std::string line = start_of(directory_ + "/cmdline");
  const std::string_view script = script_in(line);
  return script.empty() || script.size() > NAME_MAX ? executable : std::string(script);
}

}  // namespace penstock::sandbox
