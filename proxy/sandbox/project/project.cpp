#include "proxy/sandbox/project/project.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/files/credential_stores.hpp"
#include "proxy/sandbox/files/home.hpp"

namespace penstock::sandbox {
namespace {

constexpr int levels_to_search = 2;  // As far as packages/web/.vscode.
constexpr std::size_t max_named = 20;
constexpr std::size_t max_config = std::size_t{1} << 20;

std::string as_list(std::vector<std::string> items) {
  const std::size_t count = items.size();
  items.resize(std::min(count, max_named));
  return fmt::format("{}{}", fmt::join(items, ", "),
                     count > max_named ? fmt::format(" and {} more", count - max_named) : "");
}

}  // namespace

void Project::make_writable(View& view) {
  if (machine_.project.empty()) return;
  repository_ = find_repository(machine_.project);
  git_ = machine_.find_program("git");
  if (!git_.empty()) {
    if (auto started = start_listing_git_settings(git_, repository_.own.empty() ? "/dev/null" : repository_.own))
      listing_ = std::move(*started);
  }
  work_trees_ = {machine_.project};
  // A run in a linked worktree gets that one alone, so that agents in two of them stay apart.
  if (!repository_.own.empty() && repository_.own == repository_.common) {
    for (const std::string& directory : worktree_directories(repository_.common)) {
      if (std::string linked = find_work_tree(directory); !linked.empty()) work_trees_.push_back(std::move(linked));
    }
  }
  std::vector<std::string> paths = work_trees_;
  if (!repository_.common.empty()) paths.push_back(repository_.common);
  for (const std::string& path : paths) {
    if (view.is_writable(path) || view.homes.contains(path)) continue;
    view.set(path, {Access::writable});
    roots_.push_back(path);
  }
  // The shell's name for the working directory may lead through links in hidden places.
  if (const ResolvedPath named = resolve(machine_.path_variable("PWD"));
      named.error == 0 && view.is_writable(named.path)) {
    view.reveal(named, {Access::writable});
  }
}

bool Project::has_foreign_git_directory() const {
  return !work_trees_.empty() && repository_.own.empty() && mode_of(machine_.project + "/.git") != 0;
}

Status Project::protect(View& view, const std::string& scratch) {
  scratch_ = scratch;
  for (const std::string& work_tree : work_trees_) {
    // Claude Code keeps its worktrees among its settings.
    if (const std::string trees = work_tree + "/.claude/worktrees";
        view.is_writable(trees) && real_path(trees) == trees) {
      view.set(trees, {Access::writable});
      roots_.push_back(trees);
    }
    protect_settings(view, work_tree, levels_to_search);
    for (const std::string_view name : settings_names) {
      const std::string path = child_of(work_tree, std::string(name));
      if (mode_of(path) == 0 && view.is_writable(path)) view.awaited.insert(path);
    }
  }
  for (std::string directory = real_path("."); !work_trees_.empty() && directory != machine_.project;
       directory = parent_of(directory)) {
    protect_settings(view, directory, 0);
  }
  // Protecting one directory adds those of its submodules, which sort after it.
  for (const std::string& directory : git_directories_) {
    if (Status done = protect_git_directory(view, directory); !done) return done;
  }
  if (listing_) follow_git_settings(view, *listing_, work_trees_);
  return {};
}

void Project::protect_path(View& view, const std::string& path) {
  const ResolvedPath resolved = resolve(path);
  view.freeze(resolved);
  if (resolved.error != 0 && view.is_writable(resolved.path)) absent_.insert(resolved.path);
}

void Project::protect_settings(View& view, const std::string& directory, int levels_below) {
  for (const std::string& path : find_settings(directory, levels_below)) {
    if (name_of(path) == ".git") {
      const Repository repository = find_repository(parent_of(path));
      if (!repository.common.empty()) git_directories_.insert(repository.common);
      // A `.git` file or link says where the git directory is.
      if (S_ISLNK(mode_of(path))) view.pinned_links.insert(path);
      if (!S_ISREG(mode_of(path))) continue;
    }
    protect_with_links(view, path);
  }
}

void Project::protect_with_links(View& view, const std::string& path) {
  protect_path(view, path);
  // A hook or a settings file is often a link to a file elsewhere in the work tree.
  for (const std::string& name : names_in(path)) {
    if (const std::string inner = child_of(path, name); S_ISLNK(mode_of(inner))) protect_path(view, inner);
  }
}

Status Project::protect_git_directory(View& view, const std::string& directory) {
  const std::string config = directory + "/config";
  if (!view.is_writable(directory)) return {};
  // Asking git costs time, so a nested repository is asked only if its config may name a file.
  if (const auto text = directory == repository_.common || git_.empty() ? Error() : read_file(config, max_config);
      text &&
      (lower_case(*text).find("hookspath") != std::string::npos || text->find("[include") != std::string::npos)) {
    const std::string work_tree = name_of(directory) == ".git" ? parent_of(directory) : find_work_tree(directory);
    if (auto listing = start_listing_git_settings(git_, directory)) follow_git_settings(view, *listing, {work_tree});
  }
  const bool can_draft = !git_.empty() && !scratch_.empty() && !view.is_visible(real_path("/run"));
  if (can_draft && S_ISREG(mode_of(config)) && !view.places().contains(config)) {
    auto draft = GitConfigDraft::add_to(view, config, fmt::format("{}/git-{}", scratch_, drafts_.size()));
    if (!draft) return draft.error();
    drafts_.push_back(std::move(*draft));
  }
  for (const char* name : {"/config", "/config.worktree"}) protect_path(view, directory + name);
  protect_with_links(view, directory + "/hooks");
  // This file would make git take its config and hooks from another directory. git never makes one here.
  const std::string redirection = directory + "/commondir";
  mode_of(redirection) == 0 ? static_cast<void>(view.forbidden.insert(redirection)) : protect_path(view, redirection);

  for (const std::string& linked : worktree_directories(directory)) {
    // git would take a worktree that is hidden for one that was deleted, and prune it.
    if (const std::string work_tree = find_work_tree(linked); !work_tree.empty() && !view.is_writable(work_tree)) {
      protect_path(view, linked);
      continue;
    }
    for (const char* name : {"/commondir", "/gitdir", "/config.worktree"}) protect_path(view, linked + name);
  }
  for (const std::string& submodule : submodule_directories(directory)) {
    git_directories_.insert(submodule);
    if (const std::string work_tree = find_work_tree(submodule); !work_tree.empty())
      protect_path(view, work_tree + "/.git");
  }
  return {};
}

void Project::follow_git_settings(View& view, Process& listing, const std::vector<std::string>& work_trees) {
  // git runs no hook in a repository whose config it cannot read.
  const auto settings = finish_listing_git_settings(listing);
  if (!settings) return;
  const auto locate = [&](const std::string& path, const std::string& base) {
    if (path.starts_with("~/")) return machine_.path_variable("HOME") + path.substr(1);
    return path.starts_with('/') ? path : child_of(base, path);
  };
  for (const auto& [file, key, value] : *settings) {
    const bool is_include = key.starts_with("include") && key.ends_with(".path");
    // Without the user's ignore file, `git add -A` would stage what it lists.
    const bool is_users = !view.is_writable(parent_of(real_path(file)));
    if (is_users && (is_include || key == "core.excludesfile" || key == "core.attributesfile")) {
      const ResolvedPath named = resolve(locate(value, parent_of(file)));
      if (S_ISREG(named.mode)) reveal_dotfile(view, named);
      if (S_ISREG(named.mode) && is_include) filter_file(view, named, Syntax::lines);
    }
    if (is_include) protect_path(view, locate(value, parent_of(file)));
    if (key == "core.fsmonitor" && value.find('/') != std::string::npos)
      protect_path(view, locate(value, work_trees.front()));
    if (key != "core.hookspath" || value.empty()) continue;
    for (const std::string& work_tree : work_trees) {
      const std::string hooks = resolve(locate(value, work_tree)).path;
      // Husky's hooks run scripts from the directory above, and each `npm install` writes them anew.
      const bool is_husky = name_of(hooks) == "_" && view.is_writable(hooks) && S_ISDIR(mode_of(hooks));
      protect_with_links(view, is_husky ? parent_of(hooks) : locate(value, work_tree));
      if (is_husky) view.set(hooks, {Access::copy_on_write});
    }
  }
}

void Project::note_start(const View& view) {
  for (const auto& [path, place] : view.places()) {
    if (place.access != Access::writable && view.is_writable(parent_of(path))) covered_[path] = identity_of(path);
  }
  ::clock_gettime(CLOCK_REALTIME_COARSE, &started_);
}

std::vector<std::string> Project::review(const View& view) const {
  const auto shown = [&](const std::string& path) {
    return path != machine_.project && is_within(path, machine_.project) ? path.substr(machine_.project.size() + 1)
                                                                         : path;
  };
  std::set<std::string> changed, replaced;
  for (const auto& [path, identity] : covered_) {
    if (mode_of(path) != 0 && identity_of(path) != identity) replaced.insert(path);
  }
  for (const std::string& root : roots_) changed.merge(find_changed_settings(root, view, git_directories_, started_));
  std::ranges::copy_if(absent_, std::inserter(changed, changed.end()),
                       [](const auto& path) { return mode_of(path) != 0; });
  std::erase_if(changed, is_blank);

  std::vector<std::string> messages;
  const auto tell = [&](std::string_view what, const std::set<std::string>& paths) {
    std::vector<std::string> names(paths.size());
    std::ranges::transform(paths, names.begin(), shown);
    // Shallow paths matter most, and a flood of deep ones must not push them off the list.
    std::ranges::sort(names, {}, [](const std::string& name) {
      return std::pair(std::ranges::count(name, '/'), std::string_view(name));
    });
    if (!names.empty()) messages.push_back(fmt::format("{}: {}", what, as_list(std::move(names))));
  };
  tell("these are new or changed, and can run code outside the sandbox; check them before you use the project",
       changed);
  tell("these were made or replaced during the run, and were unprotected for a moment", replaced);
  for (const GitConfigDraft& draft : drafts_) {
    const auto dropped = draft.write_back(git_);
    if (dropped && dropped->empty()) continue;
    messages.push_back(fmt::format("the command's changes to {} were not kept: {}; --writable {} would allow them",
                                   shown(draft.config()), dropped ? as_list(*dropped) : dropped.error().message,
                                   shown(draft.config())));
  }
  return messages;
}

}  // namespace penstock::sandbox
