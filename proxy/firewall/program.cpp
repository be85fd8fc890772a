#include "proxy/firewall/program.hpp"

#include <cstdlib>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "proxy/os/process.hpp"

namespace penstock::firewall {
namespace {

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

}  // namespace

bool is_installed(std::string_view program) { return !find_program(program).empty(); }

Result<std::string> run_program(std::vector<std::string> command, std::string_view input) {
  const std::string name = std::exchange(command.front(), find_program(command.front()));
  if (command.front().empty())
    return Error{Reason::bad_configuration, fmt::format("cannot find the program {}; install it", name)};
  Result<std::string> output = Process::run(std::move(command), {.input = input});
  if (output) return output;
  Error error = output.error();
  for (const char* refusal : {"not permitted", "Permission denied"}) {
    if (error.message.find(refusal) == std::string::npos) continue;
    error.message += " (it needs root, or CAP_NET_ADMIN)";
    break;
  }
  return error;
}

}  // namespace penstock::firewall
