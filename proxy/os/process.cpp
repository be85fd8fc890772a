#include "proxy/os/process.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"

namespace penstock {
namespace {

constexpr std::size_t max_output = std::size_t{256} << 20;
constexpr int time_limit_ms = 20'000;

}  // namespace

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

Result<Process> Process::start(std::vector<std::string> command, Options options) {
  const std::string& path = command.front();
  Process process;
  process.name_ = path.substr(path.rfind('/') + 1);
  // Files in memory, unlike pipes, never make either side wait.
  for (Descriptor& stream : process.streams_) {
    stream = Descriptor(::memfd_create("stream", MFD_CLOEXEC));
    if (!stream) return file_error("run", path);
  }
  const std::string_view input = options.input;
  if (!input.empty() && ::pwrite(process.streams_[0].get(), input.data(), input.size(), 0) != std::ssize(input)) {
    return file_error("write to", path);
  }

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addchdir_np(&actions, "/");
  int number = 0;
  for (const Descriptor& each : process.streams_) ::posix_spawn_file_actions_adddup2(&actions, each.get(), number++);
  ::posix_spawn_file_actions_addclosefrom_np(&actions, number);
  const int failure = ::posix_spawn(&process.id_, path.c_str(), &actions, nullptr, pointers_to(command).data(),
                                    options.environment ? pointers_to(*options.environment).data() : environ);
  ::posix_spawn_file_actions_destroy(&actions);
  errno = failure;
  if (failure != 0) return file_error("run", path);
  return process;
}

Result<std::string> Process::finish() {
  const Descriptor handle(static_cast<int>(::syscall(SYS_pidfd_open, id_, 0)));
  pollfd ended{handle.get(), POLLIN, 0};
  const bool is_late = handle && TEMP_FAILURE_RETRY(::poll(&ended, 1, time_limit_ms)) == 0;
  if (is_late) ::kill(id_, SIGKILL);
  int status = 0;
  if (TEMP_FAILURE_RETRY(::waitpid(id_, &status, 0)) < 0) return file_error("run", name_);
  if (is_late) return Error{Reason::bad_configuration, name_ + " did not finish in time"};

  const Descriptor& stream = streams_[status == 0 ? STDOUT_FILENO : STDERR_FILENO];
  ::lseek(stream.get(), 0, SEEK_SET);
  Result<std::string> output = read_rest(stream, "the output of " + name_, max_output);
  if (status == 0 || !output) return output;
  return Error{Reason::bad_configuration, fmt::format("{} failed: {}", name_, trim(*output))};
}

Result<std::string> Process::run(std::vector<std::string> command, Options options) {
  Result<Process> process = start(std::move(command), std::move(options));
  return process ? process->finish() : process.error();
}

}  // namespace penstock
