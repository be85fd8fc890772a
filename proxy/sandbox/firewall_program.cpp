#include "proxy/sandbox/firewall_program.hpp"

#include <array>
#include <cerrno>
#include <cstdlib>

#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "policy/types/descriptor.hpp"
#include "policy/types/file.hpp"
#include "policy/types/text.hpp"

namespace penstock::sandbox::firewall {
namespace {

constexpr std::size_t max_output = std::size_t{256} << 20;

/// Empty if there is none. Relative entries of $PATH are skipped, because this runs as root.
std::string find_program(std::string_view name) {
  const char* inherited = std::getenv("PATH");
  const std::string directories = fmt::format("{}:/usr/sbin:/sbin", inherited != nullptr ? inherited : "");
  for (std::string_view rest = directories; !rest.empty();) {
    const std::string_view directory = take_until(rest, ':');
    std::string path = fmt::format("{}/{}", directory, name);
    if (directory.starts_with('/') && ::access(path.c_str(), X_OK) == 0) return path;
  }
  return {};
}

Result<std::string> read_back(const Descriptor& file) {
  return read_file(fmt::format("/proc/self/fd/{}", file.get()), max_output);
}

}  // namespace

bool is_installed(std::string_view program) { return !find_program(program).empty(); }

Result<std::string> run_program(std::vector<std::string> command, std::string_view input) {
  const std::string& name = command.front();
  const std::string path = find_program(name);
  if (path.empty())
    return Error{Reason::bad_configuration, fmt::format("cannot find the program {}; install it", name)};

  // Files in memory, unlike pipes, never make either side wait.
  std::array<Descriptor, 3> streams;
  for (Descriptor& stream : streams) {
    stream = Descriptor(::memfd_create("firewall", MFD_CLOEXEC));
    if (!stream) return file_error("run", path);
  }
  if (!input.empty() && ::pwrite(streams[0].get(), input.data(), input.size(), 0) != std::ssize(input)) {
    return file_error("write to", path);
  }
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& argument) { return argument.data(); });

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  int number = 0;
  for (const Descriptor& stream : streams) ::posix_spawn_file_actions_adddup2(&actions, stream.get(), number++);
  pid_t child = 0;
  const int failure = ::posix_spawn(&child, path.c_str(), &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  errno = failure;
  int status = 0;
  if (failure != 0 || ::waitpid(child, &status, 0) < 0) return file_error("run", path);
  if (status == 0) return read_back(streams[1]);

  const auto complaint = read_back(streams[2]);
  if (!complaint) return complaint.error();
  const bool forbidden = complaint->find("not permitted") != std::string::npos ||
                         complaint->find("Permission denied") != std::string::npos;
  return Error{
      Reason::bad_configuration,
      fmt::format("{} failed{}: {}", name, forbidden ? " (it needs root, or CAP_NET_ADMIN)" : "", trim(*complaint))};
}

}  // namespace penstock::sandbox::firewall
