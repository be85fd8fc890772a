#include "proxy/sandbox/file_plan.hpp"

#include <fmt/core.h>

#include "policy/types/file.hpp"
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

std::vector<std::string> FilePlan::notices() const {
  std::vector<std::string> notices;
  const std::string directory = real_path(".");
  const auto& [path, place] = view_.deciding(directory);
  if (project_.has_foreign_git_directory()) {
    notices.emplace_back(
        "the directory that .git leads to does not point back to this project, so it is not writable; "
        "to use it, name it with --writable");
  }
  if (place.access == Access::writable || place.rank == Rank::user) return notices;
  if (!machine_.project.empty()) {
    if (place.access == Access::hidden)
      notices.push_back(fmt::format("{} holds secrets, so the command finds it empty", path));
    return notices;
  }
  const std::string home = real_path(machine_.path_variable("HOME"));
  const std::string layer = layer_ && view_.homes.contains(home) ? written_files_in(layer_->path(), home) : "memory";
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
