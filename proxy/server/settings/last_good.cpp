#include "proxy/server/settings/last_good.hpp"

#include <filesystem>

#include "policy/base/encoding.hpp"
#include "policy/load/chosen_file.hpp"
#include "policy/load/load.hpp"
#include "proxy/os/file.hpp"
#include "proxy/server/settings/stable_name.hpp"

namespace penstock::server {
namespace {

std::string directory_of_copies() {
  const Result<std::string> state = state_directory();
  return state ? *state + "/includes" : "";
}

std::string copy_of(const std::string& path) {
  return directory_of_copies() + '/' + short_digest(stable_name_of(path)) + ".yaml";
}

}  // namespace

std::optional<std::string> LastGood::text_of(const std::string& path) const {
  if (const auto known = texts_.find(path); known != texts_.end()) return known->second;
  if (directory_of_copies().empty()) return std::nullopt;
  Result<std::string> copy = policy::read_included_file(copy_of(path));
  return copy ? std::optional(std::move(*copy)) : std::nullopt;
}

void LastGood::note(const policy::Policy& in_force) {
  std::map<std::string, std::string> texts;
  for (const policy::Include& include : in_force.includes) {
    if (!include.text) continue;
    texts[include.path] = *include.text;
    if (text_of(include.path) == include.text || directory_of_copies().empty()) continue;
    // An old copy would bring back rules that the team has since given up.
    if (!make_private_directory(directory_of_copies()) || !replace_file(copy_of(include.path), *include.text, 0600)) {
      std::error_code ignored;
      std::filesystem::remove(copy_of(include.path), ignored);
    }
  }
  texts_ = std::move(texts);
}

Result<policy::Policy> load_with_last_good(const std::optional<std::string>& flag) {
  const std::optional<std::string> path = policy::chosen_file(flag);
  if (!path) return policy::load_chosen(flag);
  const auto last_good = [](const std::string& included) { return LastGood().text_of(included); };
  return policy::load_file(*path, policy::this_machine(), {.last_good = last_good});
}

}  // namespace penstock::server
