#include "policy/protocols/git/request.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "policy/base/text.hpp"
#include "policy/protocols/git/rule.hpp"
#include "policy/protocols/json_view.hpp"

namespace penstock::protocols {
namespace {

using policy::Rule;
using Service = policy::GitEndpoint::Service;

/// With these a push does more than move its refs: it merges (GitLab, Gerrit), or makes the repository public (Gitea).
bool reaches_past_the_refs(std::string_view option) {
  std::string name = lower_case(trim(take_until(option, '=')));
  name.erase(0, name.find_first_not_of('-'));  // Gerrit takes "--submit" too.
  return name.find("auto_merge") != std::string::npos || name.find("merge_when_") != std::string::npos ||
         name == "submit" || name.starts_with("repo.");
}

/// Gerrit also takes push options after a % in the name of a ref.
bool ref_has_such_an_option(const RefUpdate& update) {
  std::string_view options = update.ref;
  if (options.starts_with("refs/heads/") || options.starts_with("refs/tags/")) return false;
  take_until(options, '%');
  while (!options.empty()) {
    if (reaches_past_the_refs(take_until(options, ','))) return true;
  }
  return false;
}

Error refuse(const GitRequest& request, std::string_view why) {
  const bool is_push = request.action() == "push";
  return {Reason::operation_not_allowed, fmt::format("this {} to {} is not allowed: {}", is_push ? "push" : "LFS write",
                                                     request.endpoint.repository, why)};
}

Status judge_commands(std::span<const Rule* const> deciding, const GitRequest& request) {
  for (const RefUpdate& update : request.push->updates) {
    const std::string objection = objection_to(update, deciding);
    if (!objection.empty()) return refuse(request, fmt::format("{}: {}", printable(update.ref), objection));
  }
  if (std::ranges::none_of(request.push->options, reaches_past_the_refs) &&
      std::ranges::none_of(request.push->updates, ref_has_such_an_option)) {
    return {};
  }
  return refuse(request, "it has a push option that would merge, or change the repository's settings; leave that out");
}

std::string describe_fetch_only(const Rule& rule) {
  return fmt::format("rule {} is fetch only, as it has no `push`", rule.id);
}

}  // namespace

std::string_view GitRequest::action() const {
  switch (endpoint.service) {
    case Service::advertisement:
      return announces_push ? "push" : "fetch";
    case Service::fetch:
      return "fetch";
    case Service::push:
      return "push";
    case Service::lfs_read:
      return "lfs_read";
    case Service::lfs_upload:
      return "lfs_upload";
    case Service::lfs_lock:
      return "lfs_lock";
    default:
      return "unknown";
  }
}

Result<Service> read_lfs_batch(std::string_view body) {
  const Result<JsonView> batch = JsonView::parse_unambiguous(body);
  const std::optional<JsonView> member = batch ? batch->find("operation") : std::nullopt;
  const std::optional<std::string> operation = member ? member->string() : std::nullopt;
  if (operation == "download") return Service::lfs_read;
  if (operation == "upload") return Service::lfs_upload;
  return Error{Reason::operation_not_allowed,
               "an LFS batch request must be JSON with one \"operation\", which is \"download\" or \"upload\""};
}

std::string objection_to(const RefUpdate& update, std::span<const Rule* const> deciding) {
  if (deciding.empty()) return "no git rule names this repository";
  for (const Rule* rule : deciding) {
    const policy::GitRule& git = *rule->as<policy::GitRule>();
    if (git.push.empty()) return describe_fetch_only(*rule);
    if (!git.lists_ref(update.ref)) {
      return fmt::format("rule {} lets a push change only {}", rule->id, fmt::join(git.push, ", "));
    }
    if (update.deletes && !git.may_delete) return fmt::format("rule {} lacks `delete: true`", rule->id);
  }
  return {};
}

Status judge_git(std::span<const Rule* const> rules, const GitRequest& request) {
  const auto& [service, repository] = request.endpoint;
  if (service == Service::unclear_write) {
    return Error{Reason::operation_not_allowed,
                 fmt::format("this request could write to a git repository, which on this host needs a git rule such "
                             "as {}; those permit only smart HTTP and LFS, at a plainly written path",
                             rules.front()->id)};
  }
  if (!request.endpoint.writes() && !request.announces_push) return {};

  const std::vector<const Rule*> deciding = policy::most_specific_for(rules, repository);
  for (const Rule* rule : rules) {
    if (std::ranges::count(deciding, rule->layer, &Rule::layer) != 0) continue;
    if (rule->layer != policy::Layer::tool) {
      return refuse(request, fmt::format("none of the {}'s git rules names the repository", name_of(rule->layer)));
    }
    return refuse(request, fmt::format("this host has git rules, and none names the repository; one with "
                                       "`git: {{repos: [{}], push: [BRANCH]}}` would allow it",
                                       repository));
  }
  // The steps before the commands change nothing. They pass, so that git can be told of each ref why it is refused.
  if (request.announces_push) return {};
  if (request.push) return judge_commands(deciding, request);
  const auto fetch_only =
      std::ranges::find_if(deciding, [](const Rule* rule) { return rule->as<policy::GitRule>()->push.empty(); });
  return fetch_only == deciding.end() ? Status() : refuse(request, describe_fetch_only(**fetch_only));
}

}  // namespace penstock::protocols
