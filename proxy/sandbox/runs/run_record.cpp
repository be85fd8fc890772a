#include "proxy/sandbox/runs/run_record.hpp"

#include <algorithm>
#include <filesystem>
#include <random>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/formats.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/runs/locked_directory.hpp"

namespace penstock::sandbox {
namespace {

constexpr std::size_t max_record = std::size_t{1} << 20;

}  // namespace

Result<RunRecord> RunRecord::create(const std::string& state, WallTime now) {
  std::string date = format_iso_time(now);
  std::erase_if(date, [](char c) { return c == '-' || c == ':'; });
  const std::string name = fmt::format("run-{}-{:08x}", date, std::random_device()());
  RunRecord record;
  record.path_ = fmt::format("{}/{}", directory_in(state), name);
  record.default_log_ = fmt::format("{}/{}.jsonl", state, name);
  record.started_ = now;
  if (Status made = make_private_directory(record.path_); !made) return made.error();
  record.lock_ = try_lock(record.path_);
  if (!record.lock_) return file_error("lock", record.path_);
  return record;
}

Status RunRecord::describe(const RunInfo& info) const {
  const boost::json::object members{{"started", format_iso_time(started_)},
                                    {"pid", ::getpid()},
                                    {"tool", info.tool},
                                    {"directory", as_json_text(info.directory)},
                                    {"program", as_json_text(info.program)},
                                    {"log", as_json_text(info.log)},
                                    {"policy", as_json_text(info.policy)}};
  return create_file(path_ + "/run.json", boost::json::serialize(members), 0600);
}

void RunRecord::note_grant(const std::string& grant) const {
  // A link is made in one step, and waits for no disk.
  std::error_code ignored;
  std::filesystem::create_symlink(grant, path_ + "/grant", ignored);
}

void RunRecord::finish(int exit_code) const {
  static_cast<void>(remove_tree(scratch()));
  static_cast<void>(create_file(path_ + "/exit-code", std::to_string(exit_code), 0600));
}

std::vector<RunInfo> list_runs(const std::string& state) {
  std::vector<RunInfo> runs;
  for (const std::string& name : names_in(RunRecord::directory_in(state))) {
    const std::string path = fmt::format("{}/{}", RunRecord::directory_in(state), name);
    const auto text = read_file(path + "/run.json", max_record);
    const auto members = text ? parse_json_object(*text) : std::nullopt;
    if (!members) continue;
    const auto member = [&](std::string_view key) { return std::string(string_member(*members, key).value_or("")); };
    const bool is_live = is_locked(path);
    const auto code = read_file(path + "/exit-code", max_record);
    std::error_code ignored;
    runs.push_back({name.substr(name.rfind('-') + 1), member("started"), integer_member(*members, "pid").value_or(0),
                    member("tool"), member("directory"), member("program"), member("log"), is_live && !code,
                    code ? parse_unsigned(*code) : std::nullopt, member("policy"),
                    std::filesystem::read_symlink(path + "/grant", ignored)});
  }
  std::ranges::sort(runs, std::greater(), [](const RunInfo& run) { return std::tie(run.started, run.pid); });
  return runs;
}

}  // namespace penstock::sandbox
