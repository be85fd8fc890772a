#include "proxy/sandbox/file_plan.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "proxy/os/file.hpp"
#include "proxy/sandbox/files/credential_stores.hpp"
#include "proxy/sandbox/files/file_rules.hpp"
#include "proxy/sandbox/files/home.hpp"
#include "proxy/sandbox/files/policy_files.hpp"
#include "proxy/sandbox/files/system.hpp"
#include "proxy/sandbox/mounts/stage.hpp"

namespace penstock::sandbox {

Status FilePlan::make(const Request& request) {
  if (!request.all_files) add_defaults(request);
  const std::string base = machine_.project.empty() ? real_path(".") : machine_.project;
  if (Status done = apply_file_rules(view_, request.tool.files, base, request.flags); !done) return done;
  if (!request.all_files) filter_settings_files(view_, machine_);

  cover_logins(view_, request.logins);
  if (Status done = hide_policy_secrets(view_, request.policy, request.log, machine_); !done) return done;
  if (Status done = freeze_policy_sources(view_, placeholders_, request.policy, machine_); !done) return done;
  for (const std::string& path : request.frozen) view_.freeze(resolve(path));
  if (Status done = project_.protect(view_, request.scratch); !done) return done;

  adapt_system_files(view_);
  seal_data_directories(view_);
  return {};
}

Status FilePlan::finish(const TrustStores& stores) {
  Result<std::string> bundle = add_trust_stores(view_, stores, machine_);
  if (!bundle) return bundle.error();
  ca_bundle_ = std::move(*bundle);
  view_.finish();
  const std::string directory = real_path(".");
  const auto& [path, place] = view_.deciding(directory);
  const Place& around = view_.enclosing(path).second;
  const bool is_left_empty =
      path == directory && (around.is_live() || (around.is_overlay() && place.rank >= Rank::user));
  if (place.access == Access::hidden && !is_left_empty) {
    return Error{Reason::bad_configuration,
                 fmt::format("{} is hidden from the command; start in another directory", path)};
  }
  return {};
}

void FilePlan::add_defaults(const Request& request) {
  view_ = View(Access::read_only);
  add_private_directories(view_, machine_);
  add_homes(view_, machine_);
  project_.make_writable(view_);
  hide_credential_stores(view_, machine_);
  reveal_tools(view_, machine_);
  reveal_program(view_, request.program);

  // With no layer, writes are kept in memory, and the sandbox says so.
  const auto state = state_directory();
  if (!state || request.scratch.empty()) return;
  if (auto layer = Layer::acquire(real_path(*state), machine_.project, request.tool.name)) layer_ = std::move(*layer);
}

std::string FilePlan::written_home() const {
  const std::string home = real_path(machine_.path_variable("HOME"));
  return layer_ && view_.homes.contains(home) ? written_files_in(layer_->path(), home) : "";
}

void FilePlan::note_start() {
  written_before_ = names_in(written_home());
  project_.note_start(view_);
}

std::vector<std::string> FilePlan::review() const {
  std::vector<std::string> messages = project_.review(view_);
  // A new non-dot entry is more likely work than a cache, though Go keeps its cache in one.
  std::vector<std::string> work = names_in(written_home());
  std::erase_if(work, [&](const std::string& name) {
    const std::string real = child_of(real_path(machine_.path_variable("HOME")), name);
    const bool is_named =
        std::ranges::any_of(machine_.environment, [&](const auto& each) { return each.second == real; });
    return name.starts_with('.') || name == "go" || is_named || std::ranges::binary_search(written_before_, name);
  });
  if (work.empty() || machine_.project.empty()) return messages;
  messages.push_back(fmt::format("~/{}{} is not in your home, but in the run's layer: {}", work.front(),
                                 work.size() > 1 ? ", like the command's other new files there," : "", written_home()));
  return messages;
}

std::vector<std::string> FilePlan::notices() const {
  std::vector<std::string> notices;
  const std::string directory = real_path(".");
  const Place& place = view_.deciding(directory).second;
  if (project_.has_foreign_git_directory()) {
    notices.emplace_back(
        "git may not work: .git leads to a directory that does not point back to this project; if you trust it, name "
        "it with --writable");
  }
  if (place.access == Access::writable || place.rank == Rank::user || !machine_.project.empty()) return notices;
  const std::string layer = written_home().empty() ? "memory" : written_home();
  const std::string_view here = place.access == Access::temporary ? "finds it empty, and loses what it writes there"
                                : place.access == Access::copy_on_write ? "sees only its dotfiles, and changes none"
                                                                        : "cannot write there";
  notices.push_back(
      fmt::format("{} is not a project, so the command {}; writes to the home go to {}. Start in a project's "
                  "directory to work on its files",
                  directory, here, layer));
  return notices;
}

}  // namespace penstock::sandbox
