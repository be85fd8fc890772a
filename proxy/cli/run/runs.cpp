#include <fmt/format.h>

#include "proxy/audit/read/table.hpp"
#include "proxy/cli/admin/live_runs.hpp"
#include "proxy/cli/admin/reply.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/runs/retention.hpp"
#include "proxy/sandbox/runs/run_record.hpp"

namespace penstock::cli {
namespace {

constexpr std::size_t recent_runs = 20;
constexpr Duration age_of_an_old_log = std::chrono::days(7);

std::string_view state_of(const sandbox::RunInfo& run) {
  return run.is_live ? "live" : run.exit_code ? "ended" : "killed";
}

boost::json::object run_json(const sandbox::RunInfo& run) {
  boost::json::object json;
  json.insert({{"id", run.id}, {"state", state_of(run)}, {"started", run.started}, {"pid", run.pid}});
  json.insert({{"tool", run.tool}, {"directory", run.directory}, {"program", run.program}, {"log", run.log}});
  if (run.exit_code) json["exit_code"] = *run.exit_code;
  return json;
}

}  // namespace

Exit runs_list(const Options& options) {
  const auto state = state_directory();
  if (!state) return fail(state.error().message);
  reports::Table table({{"ID"}, {"STARTED"}, {"STATE"}, {"TOOL"}, {"PROGRAM"}, {"DIRECTORY"}, {"LOG"}});
  boost::json::array listed;
  std::size_t ended = 0;
  for (const sandbox::RunInfo& run : sandbox::list_runs(*state)) {
    if (!run.is_live && ++ended > recent_runs && !options.all) continue;
    listed.push_back(run_json(run));
    const std::string shown = run.exit_code ? fmt::format("exit {}", *run.exit_code) : std::string(state_of(run));
    table.add({run.id, run.started, shown, run.tool, run.program, run.directory, run.log});
  }
  if (options.json) {
    print_json({{"runs", listed}});
  } else {
    fmt::print("{}", listed.empty() ? "There are no runs.\n" : table.take());
  }
  return Exit::yes;
}

Exit runs_reload(const Options& options) {
  const Result<std::optional<std::string>> run = choose_run(options.live_run, options.policy);
  if (!run || !*run) return fail(run ? "no run is live" : run.error().message);
  return show_reply(options, call_run(**run, "POST", "/v1/reload", ""),
                    [](const boost::json::object& /*reply*/) { fmt::print("reloaded\n"); });
}

Exit runs_clean(const Options& options) {
  const auto state = state_directory();
  if (!state) return fail(state.error().message);
  constexpr sandbox::Bound nothing{.count = 0};
  const sandbox::Retention kept{options.all ? nothing : sandbox::Bound{age_of_an_old_log}, nothing};
  const auto removed = sandbox::prune(*state, kept, system_clock().wall_time());
  if (!removed) return fail(removed.error().message);
  if (options.json) {
    print_json({{"layers", removed->layers}, {"runs", removed->runs}});
  } else {
    fmt::print("Removed {} and the logs of {}.{}\n", reports::counted(removed->layers, "layer"),
               reports::counted(removed->runs, "run"),
               options.all ? "" : " Those of the last week stay; --all removes them too.");
  }
  return Exit::yes;
}

}  // namespace penstock::cli
