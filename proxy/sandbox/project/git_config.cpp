#include "proxy/sandbox/project/git_config.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include <fcntl.h>
#include <sys/stat.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"
#include "proxy/os/process.hpp"
#include "proxy/sandbox/files/token_filter.hpp"

namespace penstock::sandbox {
namespace {

constexpr std::size_t max_config = std::size_t{1} << 20;
constexpr std::size_t max_kept_changes = 200;

/// The last value of each key.
using Values = std::map<std::string, std::string>;

Result<Values> parse_config(const std::string& git, std::string_view text) {
  const auto listing =
      Process::run({git, "config", "--file", "-", "--no-includes", "--null", "--list"}, {.input = text});
  if (!listing) return listing.error();
  Values values;
  for (std::string_view rest = *listing; !rest.empty();) {
    std::string_view value = take_until(rest, '\0');
    const std::string key(take_until(value, '\n'));
    values[key] = value;
  }
  return values;
}

// A branch's remote may also be a URL or a path, and `ext::` in one runs a command.
bool is_harmless(const std::string& key, const std::string* value, const Values& real) {
  // `submodule update --init` copies these from .gitmodules, which the command can write anyway.
  if (key.starts_with("submodule.") && key.ends_with(".active")) return value == nullptr || *value == "true";
  if (key.starts_with("submodule.") && key.ends_with(".url")) return value == nullptr || value->starts_with("https://");
  if (!key.starts_with("branch.") || key.rfind('.') == key.find('.')) return false;
  if (key.ends_with(".remote") || key.ends_with(".pushremote")) {
    return value == nullptr || *value == "." || real.contains("remote." + *value + ".url");
  }
  if (key.ends_with(".rebase")) return value == nullptr || *value == "true" || *value == "false";
  return key.ends_with(".merge") && (value == nullptr || value->starts_with("refs/"));
}

// The command may have put a link or a pipe there.
Result<std::string> read_draft(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  return file ? read_rest(file, "the command's copy", max_config) : file_error("read", "the command's copy");
}

/// git's own lock on a config.
class ConfigLock {
 public:
  explicit ConfigLock(const std::string& config) : path_(config + ".lock"), taken_(create_file(path_, "", 0600)) {}
  ConfigLock(const ConfigLock&) = delete;
  ~ConfigLock() {
    if (taken_) ::unlink(path_.c_str());
  }
  const Status& taken() const { return taken_; }

 private:
  std::string path_;
  Status taken_;
};

// A rename would take the file's cover off in any other run in this project.
Status overwrite(const std::string& path, std::string_view text) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC));
  const bool done = file && write_all(file, text) && ::ftruncate(file.get(), std::ssize(text)) == 0;
  return done ? Status() : file_error("write", path);
}

}  // namespace

Result<Process> start_listing_git_settings(const std::string& git, const std::string& git_directory) {
  return Process::start({git, "--git-dir", git_directory, "config", "--null", "--show-origin", "--list"}, {});
}

Result<std::vector<GitSetting>> finish_listing_git_settings(Process& git) {
  const auto listing = git.finish();
  if (!listing) return listing.error();
  std::vector<GitSetting> settings;
  for (std::string_view rest = *listing; !rest.empty();) {
    std::string_view origin = take_until(rest, '\0');
    std::string_view value = take_until(rest, '\0');
    const std::string_view key = take_until(value, '\n');
    if (take_until(origin, ':') == "file")
      settings.push_back({std::string(origin), std::string(key), std::string(value)});
  }
  return settings;
}

Result<GitConfigDraft> GitConfigDraft::add_to(View& view, const std::string& config, const std::string& directory) {
  const auto text = read_file(config, max_config);
  if (!text) return text.error();
  GitConfigDraft draft;
  draft.config_ = config;
  draft.directory_ = directory;
  draft.first_text_ = without_tokens(*text, Syntax::lines).value_or("");
  const std::string shared = directory + "/shared";
  if (Status made = make_private_directory(shared); !made) return made.error();
  if (Status made = create_file(shared + "/config", draft.first_text_, 0444); !made) return made.error();

  const std::string inside = real_path("/run") + "/penstock/" + name_of(directory);
  view.set(inside, {Access::writable, Rank::built_in, real_path(shared)});
  // Relative, because bubblewrap follows links while the files are still beneath another root.
  view.set(config, {Access::diverted, Rank::built_in,
                    std::filesystem::path(inside + "/config").lexically_relative(parent_of(config))});
  return draft;
}

Result<std::vector<std::string>> GitConfigDraft::write_back(const std::string& git) const {
  std::vector<std::string> dropped;
  const auto last_text = read_draft(directory_ + "/shared/config");
  if (!last_text) return last_text.error();
  if (*last_text == first_text_) return dropped;

  const ConfigLock lock(config_);
  if (!lock.taken()) return lock.taken().error();
  const auto real_text = read_file(config_, max_config);
  if (!real_text) return real_text.error();
  const auto first = parse_config(git, first_text_), last = parse_config(git, *last_text),
             real = parse_config(git, *real_text);
  for (const auto* each : {&first, &last, &real}) {
    if (!*each) return each->error();
  }

  std::map<std::string, const std::string*> changes;
  for (const auto& [key, value] : *first) {
    if (!last->contains(key) && real->contains(key)) changes[key] = nullptr;
  }
  for (const auto& [key, value] : *last) {
    if (!first->contains(key) || first->at(key) != value) changes[key] = &value;
  }
  const std::string merged = directory_ + "/merged";
  if (Status made = create_file(merged, *real_text, 0600); !made) return made.error();
  std::size_t kept = 0;
  for (const auto& [key, value] : changes) {
    std::vector<std::string> command{
        git, "config", "--file", merged, value != nullptr ? "--replace-all" : "--unset-all", key};
    if (value != nullptr) command.push_back(*value);
    // A branch's `merge` means nothing without its `remote`.
    const auto remote = changes.find(key.substr(0, key.rfind('.')) + ".remote");
    const bool is_orphan = remote != changes.end() && !is_harmless(remote->first, remote->second, *real);
    const bool is_kept =
        kept < max_kept_changes && !is_orphan && is_harmless(key, value, *real) && Process::run(command, {});
    is_kept ? static_cast<void>(++kept) : dropped.push_back(key);
  }
  const auto merged_text = read_file(merged, 2 * max_config);
  if (!merged_text) return merged_text.error();
  if (Status written = kept > 0 ? overwrite(config_, *merged_text) : Status(); !written) return written.error();
  return dropped;
}

}  // namespace penstock::sandbox
