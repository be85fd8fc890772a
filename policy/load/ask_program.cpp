#include "policy/load/ask_program.hpp"

#include <ctime>

#include <fmt/format.h>
#include <sys/stat.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"
#include "proxy/os/process.hpp"

namespace penstock::policy::loader {
namespace {

constexpr std::size_t max_answer = 4096;
// A failure may pass: a version manager's shim, for one, starts to work once a version is installed.
constexpr std::time_t seconds_to_keep_a_failure = 3600;

std::vector<std::string> environment_for_asking(const Machine& machine) {
  auto variables = machine.environment;
  std::string& search_path = variables["PATH"] = "";
  for (const std::string& directory : machine.trusted_search_path()) {
    search_path += (search_path.empty() ? "" : ":") + directory;
  }
  // These two could make Node.js load a project's code.
  variables.erase("NODE_OPTIONS");
  variables.erase("NODE_PATH");
  // Asking must neither use the network nor leave files.
  variables["COREPACK_ENABLE_NETWORK"] = variables["npm_config_logs_max"] = "0";
  variables["npm_config_cache"] = "/dev/null/none";
  variables["npm_config_update_notifier"] = "false";
  variables["NODE_DISABLE_COMPILE_CACHE"] = variables["DISABLE_V8_COMPILE_CACHE"] = "1";
  return as_entries(variables);
}

// A password must not reach the cache.
std::string without_login(std::string_view url) {
  const auto host = url.find("://");
  if (host == std::string_view::npos) return {};
  const auto at = url.rfind('@', url.find('/', host + 3));
  if (at == std::string_view::npos) return std::string(url);
  return fmt::format("{}{}", url.substr(0, host + 3), url.substr(at + 1));
}

}  // namespace

std::string ask_for_setting(const std::string& program, const std::string& key, const std::string& settings,
                            const Machine& machine) {
  const std::string path = machine.find_program(program);
  struct stat status{};
  if (path.empty() || ::stat(path.c_str(), &status) != 0) return {};
  const std::string question = fmt::format("{} {} {} {}", real_path(path), status.st_ino, status.st_ctime, settings);
  const std::string cache = fmt::format("{}/{}-{}", machine.cache_directory, program, key);
  const std::string heading = short_digest(question) + '\n';

  if (const auto kept = read_file(cache, max_answer); kept && kept->starts_with(heading)) {
    const bool is_recent =
        ::stat(cache.c_str(), &status) == 0 && std::time(nullptr) - status.st_mtime < seconds_to_keep_a_failure;
    if (*kept != heading || is_recent) return kept->substr(heading.size());
  }
  const auto output = Process::run({path, "config", "get", key}, {.environment = environment_for_asking(machine)});
  std::string answer = output ? without_login(trim(*output)) : "";
  if (!machine.cache_directory.empty() && make_private_directory(machine.cache_directory)) {
    static_cast<void>(replace_file(cache, heading + answer, 0600));
  }
  return answer;
}

}  // namespace penstock::policy::loader
