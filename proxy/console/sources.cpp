#include "proxy/console/sources.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "proxy/net/deadline.hpp"
#include "proxy/os/file.hpp"

namespace penstock::console {
namespace {

constexpr std::size_t ended_runs = 10;
constexpr Duration search_interval = std::chrono::milliseconds(500);

}  // namespace

Status Sources::add_file(const std::string& path) {
  Result<LogFile> file = LogFile::open(path);
  if (!file) return file.error();
  fixed_.push_back(std::make_shared<Source>(fmt::format("file-{}", fixed_.size() + 1), path, std::move(*file)));
  return {};
}

void Sources::update_runs(const std::string& state) {
  std::vector<SourcePtr> current;
  std::size_t ended = 0;
  for (const sandbox::RunInfo& run : sandbox::list_runs(state)) {
    if (run.is_live ? run.grant.empty() : ++ended > ended_runs) continue;
    if (!sockets_) {
      Result<server::RunSockets> opened = server::RunSockets::open(server::RunSockets::IfMissing::create);
      if (!opened) return;
      sockets_.emplace(std::move(*opened));
    }
    const auto known =
        std::ranges::find_if(runs_, [&](const SourcePtr& source) { return source->id() == "run-" + run.id; });
    current.push_back(known != runs_.end() ? *known : std::make_shared<Source>(run, sockets_->api_of(run.id)));
    if (!run.is_live) current.back()->note_end();
  }
  runs_ = std::move(current);
}

net::Task<> Sources::find_runs() {
  for (const Result<std::string> state = state_directory(); state;) {
    update_runs(*state);
    co_await net::sleep_for(search_interval);
  }
}

std::vector<SourcePtr> Sources::all() const {
  std::vector<SourcePtr> all = runs_;
  all.insert(all.end(), fixed_.begin(), fixed_.end());
  return all;
}

}  // namespace penstock::console
