#include "proxy/cli/run/learning.hpp"

#include <cerrno>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "policy/decide/decision.hpp"
#include "policy/load/presets.hpp"
#include "proxy/audit/read/suggest.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/os/descriptor.hpp"
#include "proxy/os/file.hpp"

namespace penstock::cli {
namespace {

constexpr unsigned file_mode = 0644;

}  // namespace

void open_for_learning(policy::Tool& tool) {
  tool.enforce = true;
  tool.ask = false;
  std::vector<policy::Rule> unwanted = policy::loader::telemetry_rules();
  // A deny rule would override the user's own rule for it.
  std::erase_if(unwanted, [&](const policy::Rule& rule) {
    const Host host = *Host::parse(rule.host.to_string());
    if (rule.paths.empty()) return policy::decide_destination(tool, host, 443).allowed();
    const auto allows = [&](std::string_view method) {
      return policy::decide(tool, {host, 443, true, method, rule.paths.front().text()}).allowed();
    };
    return allows("GET") || allows("POST");
  });
  tool.deny.insert(tool.deny.end(), unwanted.begin(), unwanted.end());
  tool.enforce = false;
  policy::prepare(tool);
}

Learning::~Learning() {
  if (is_blank_) ::unlink(path_.c_str());
}

Status Learning::start(const std::string& log_path) {
  struct stat status{};
  if (::stat(log_path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return Error{Reason::bad_configuration,
                 "--learn reads the audit log back, so it must be a file; give --audit FILE"};
  }
  const Descriptor file(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file_mode));
  if (!file && errno == EEXIST) {
    return Error{Reason::bad_configuration,
                 path_ + " exists, and --learn never overwrites; remove it, or name another"};
  }
  if (!file) return file_error("create", path_);
  is_blank_ = true;
  log_path_ = log_path;
  warn("egress is open while learning: the command can reach any public host that no deny rule names");
  return {};
}

Status Learning::finish(const std::string& grant, std::span<const policy::Tool> tools) {
  const Result<std::string> policy = reports::suggest({.paths = {log_path_}}, {.grants = {grant}}, false, tools);
  if (!policy) return policy.error();
  if (Status written = replace_file(path_, *policy, file_mode); !written) return written;
  is_blank_ = false;
  std::fputs(fmt::format("penstock: wrote a policy to {}; read it before you use it\n", path_).c_str(), stderr);
  return {};
}

}  // namespace penstock::cli
