#include "proxy/cli/admin/live_runs.hpp"

#include <fmt/format.h>

#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "proxy/admin/client.hpp"
#include "proxy/admin/run_sockets.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/runs/run_record.hpp"

namespace penstock::cli {

Result<std::optional<std::string>> choose_run(const std::optional<std::string>& named,
                                              const std::optional<std::string>& policy) {
  const Result<std::string> state = state_directory();
  std::vector<sandbox::RunInfo> runs = state ? sandbox::list_runs(*state) : std::vector<sandbox::RunInfo>();
  std::erase_if(runs, [&](const sandbox::RunInfo& run) {
    return !run.is_live || (policy && run.policy != as_json_text(real_path(*policy))) ||
           (named && (named->empty() || !run.id.starts_with(*named)));
  });
  if (runs.size() == 1) return std::optional(runs.front().id);
  if (runs.empty() && !named) return std::optional<std::string>();
  if (runs.empty())
    return Error{Reason::bad_request, fmt::format("no live run has this id{}; `penstock runs` lists them",
                                                  policy ? " and that policy" : "")};
  std::string message = fmt::format("{} runs are live; choose one with --run ID:", runs.size());
  for (const sandbox::RunInfo& run : runs) {
    message += fmt::format("\n  {}  {} in {}", run.id, printable(run.program), printable(run.directory));
  }
  return Error{Reason::bad_request, message};
}

Result<std::string> call_run(const std::string& run, std::string_view method, std::string_view path,
                             std::string_view json) {
  const auto sockets = server::RunSockets::open(server::RunSockets::IfMissing::find_none);
  if (!sockets) return sockets.error();
  Result<std::string> reply = server::call_admin(sockets->api_of(run), method, path, json);
  if (reply || reply.error().status != 0) return reply;
  return Error{Reason::connect_failed, "the run does not answer: it is starting, has ended, or is suspended"};
}

}  // namespace penstock::cli
