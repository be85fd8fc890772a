#include "proxy/cli/audit/input.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "policy/base/text.hpp"
#include "proxy/audit/read/table.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/runs/run_record.hpp"

namespace penstock::cli {
namespace {

constexpr std::uint64_t most_warnings = 10;
constexpr Duration progress_interval = std::chrono::milliseconds(250);

}  // namespace

Result<AuditOptions> with_default_log(AuditOptions options) {
  if (!options.files.empty()) return options;
  const Result<std::string> state = state_directory();
  if (!state) return state.error();
  const std::vector<sandbox::RunInfo> runs = sandbox::list_runs(*state);
  if (runs.empty()) return Error{Reason::bad_request, "there are no runs yet; name a log's FILE, or - for stdin"};
  const sandbox::RunInfo& run = runs.front();
  tell(fmt::format("reading run {}: {} in {}", run.id, printable(run.program), printable(run.directory)));
  options.files = {run.log};
  if (!run.has_own_log() && !run.grant.empty() && options.grants.empty()) options.grants = {run.grant};
  return options;
}

Result<reports::Filter> filter_of(const AuditOptions& options) {
  reports::Filter filter{.tools = options.tools, .decisions = options.decisions, .grants = options.grants};
  for (const std::string& text : options.hosts) {
    const auto host = policy::HostPattern::parse(text);
    if (!host) return host.error();
    filter.hosts.push_back(*host);
  }
  for (const std::string& label : options.labels) {
    const std::size_t equals = label.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return Error{Reason::bad_configuration, fmt::format("--label takes NAME=VALUE, not '{}'", printable(label))};
    }
    filter.labels[label.substr(0, equals)].push_back(label.substr(equals + 1));
  }
  for (const auto& [text, bound] : {std::pair(&options.since, &filter.since), {&options.until, &filter.until}}) {
    if (text->empty()) continue;
    const Result<WallTime> time = reports::parse_moment(*text, system_clock().wall_time());
    if (!time) return time.error();
    *bound = *time;
  }
  return filter;
}

AuditInput::AuditInput(const AuditOptions& options)
    : logs_{.paths = options.files}, next_progress_(system_clock().now() + progress_interval) {
  logs_.on_problem = [this, follows = options.follow](const std::string& problem) {
    clear_progress();
    if (follows || ++problems_ <= most_warnings) warn(problem);
  };
  if (::isatty(STDERR_FILENO) == 1 && !options.follow) {
    logs_.on_progress = [this](std::uint64_t done, std::uint64_t total) { show_progress(done, total); };
  }
}

AuditInput::~AuditInput() {
  clear_progress();
  if (problems_ > most_warnings) warn(fmt::format("and {} more like these", problems_ - most_warnings));
}

void AuditInput::show_progress(std::uint64_t done, std::uint64_t total) {
  const Instant now = system_clock().now();
  if (now < next_progress_) return;
  next_progress_ = now + progress_interval;
  shows_progress_ = true;
  const std::string share = done <= total ? fmt::format(" ({}%)", done * 100 / total) : "";
  std::fputs(fmt::format("\rpenstock: read {}{}\x1b[K", reports::format_size(done), share).c_str(), stderr);
}

void AuditInput::clear_progress() {
  if (std::exchange(shows_progress_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace penstock::cli
