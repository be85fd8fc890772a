#include "proxy/sandbox/summary.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "policy/load/presets.hpp"

namespace penstock::sandbox {
namespace {

constexpr std::size_t max_shown_path = 60;
constexpr std::size_t max_counted_hosts = 1000;
constexpr std::size_t max_shown_hosts = 6;

/// Empty unless the record is of a git push that was sent. Only a `git` rule knows the refs.
std::string push_in(const audit::Record& record) {
  constexpr std::string_view service = "/git-receive-pack";
  constexpr std::uint64_t size_of_a_probe = 4;
  if (record.method != "POST" || !record.path.ends_with(service) || record.status != 200 || record.reason ||
      record.bytes_up <= size_of_a_probe) {
    return {};
  }
  std::string_view repository = record.path.substr(0, record.path.size() - service.size());
  if (repository.ends_with(".git")) repository.remove_suffix(4);
  std::vector<std::string_view> refs;
  const boost::json::object extra =
      stored_object(record.extra.empty() ? "" : fmt::format("{{{}}}", record.extra.substr(1)));
  if (const boost::json::object* operation = object_member(extra, "operation");
      operation != nullptr && operation->contains("refs")) {
    for (const boost::json::value& ref : operation->at("refs").as_array()) refs.emplace_back(ref.as_string());
  }
  return fmt::format("{}{}{}{}", record.host, repository, refs.empty() ? "" : ": ", fmt::join(refs, ", "));
}

std::string times(std::uint64_t count) { return count > 1 ? fmt::format(", {} times", count) : ""; }

std::string describe(const Usage& usage) {
  return fmt::format("{}{} tokens ({} in, {} out, {} cached){}", usage.is_incomplete ? "at least " : "", usage.tokens(),
                     usage.input, usage.output, usage.cache_read + usage.cache_write,
                     usage.cost ? fmt::format(", which cost {}", format_money(*usage.cost)) : "");
}

}  // namespace

void Summary::add(const pipeline::Refused& refused) {
  const auto host = Host::parse(refused.host);
  const bool is_telemetry = host && policy::loader::is_telemetry(*host, refused.path);
  const std::lock_guard lock(mutex_);
  ++(is_telemetry ? telemetry_ : total_);
  if (is_telemetry) return;
  const auto same = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.host == refused.host && entry.port == refused.port && entry.reason == refused.reason &&
           entry.suggestion == refused.suggestion && entry.tool == refused.tool;
  });
  if (same != entries_.end()) {
    ++same->count;
  } else if (entries_.size() == max_entries) {
    ++left_out_;
  } else {
    entries_.push_back({std::string(refused.method), std::string(refused.host), refused.port, std::string(refused.path),
                        refused.reason, std::string(refused.suggestion), std::string(refused.tool),
                        std::string(refused.program)});
  }
}

void Summary::add(const std::string& message) {
  const std::lock_guard lock(mutex_);
  if (messages_.size() < max_entries && std::ranges::count(messages_, message) == 0) messages_.push_back(message);
}

void Summary::add(const audit::Record& record) {
  if (!record.address.empty() && record.decision != audit::Decision::deny) {
    const std::string push = push_in(record);
    const std::lock_guard lock(mutex_);
    const auto known = hosts_.find(record.host);
    ++(known != hosts_.end() ? known->second
                             : hosts_[std::string(hosts_.size() < max_counted_hosts ? record.host : "others")]);
    if (!push.empty()) ++pushes_[pushes_.size() < max_entries || pushes_.contains(push) ? push : "other repositories"];
  }
  if (record.usage != nullptr) {
    const std::string model = record.usage->model.empty() ? "a model" : record.usage->model;
    const std::lock_guard lock(mutex_);
    usage_[usage_.size() < max_entries || usage_.contains(model) ? model : "other models"] += *record.usage;
  }
  for (const audit::Finding& finding : record.findings) {
    if (finding.action != "mask" || finding.where.starts_with("response")) continue;
    const std::string what = fmt::format("{} on its way to {}", finding.detector, record.host);
    const std::lock_guard lock(mutex_);
    ++masks_[masks_.size() < max_entries || masks_.contains(what) ? what : "other secrets"];
  }
}

std::string Summary::hosts_line() const {
  std::vector<std::pair<std::string, std::uint64_t>> hosts(hosts_.begin(), hosts_.end());
  std::ranges::sort(
      hosts, [](const auto& a, const auto& b) { return std::tie(b.second, a.first) < std::tie(a.second, b.first); });
  std::vector<std::string> shown;
  for (const auto& [host, count] : hosts) {
    if (shown.size() < max_shown_hosts) shown.push_back(fmt::format("{} ({})", printable(host), count));
  }
  const std::size_t rest = hosts.size() - shown.size();
  return fmt::format("penstock: reached {}{}\n", fmt::join(shown, ", "),
                     rest > 0 ? fmt::format(" and {} more", rest) : "");
}

std::string Summary::remedy(const Entry& entry, const Setting& setting, const policy::RuleChooser& chooser) {
  const auto host = Host::parse(entry.host);
  if (entry.suggestion.empty() || !host) return {};
  const std::string_view preset = chooser.preset_for({*host, entry.port, entry.port != 80, entry.method, entry.path});
  const bool is_raw = entry.method.empty() && entry.port != 443 && entry.port != 80;
  const std::string rule =
      is_raw ? fmt::format("{{host: {}, ports: {}, mode: tcp}}", host->text(), entry.port) : entry.suggestion;
  if (entry.tool != setting.own_tool && !setting.flags_reach_them) {
    return fmt::format("under tools.{}.allow: {}", entry.tool,
                       preset.empty() ? printable(rule) : fmt::format("preset: {}", preset));
  }
  if (!preset.empty()) return fmt::format("--preset {}", preset);
  // The command chose this text, and the user will paste it into a shell.
  return "--allow " + shell_quoted(printable(rule));
}

std::string Summary::text(const Setting& setting, const policy::Machine& machine) const {
  const std::lock_guard lock(mutex_);
  std::string text;
  for (const std::string& message : messages_) text += fmt::format("penstock: {}\n", printable(message));
  if (!hosts_.empty()) text += hosts_line();
  for (const auto& [push, count] : pushes_)
    text += fmt::format("penstock: sent a push to {}{}\n", printable(push), times(count));
  for (const auto& [what, count] : masks_)
    text += fmt::format("penstock: masked {}{}\n", printable(what), times(count));
  for (const auto& [model, usage] : usage_) {
    text += fmt::format("penstock: {} used {}\n", printable(model), describe(usage));
  }
  if (telemetry_ > 0) {
    text += fmt::format("penstock: kept back {} request{} of an agent's telemetry\n", telemetry_,
                        telemetry_ == 1 ? "" : "s");
  }
  if (total_ == 0) return text;

  text += fmt::format("penstock: refused {} request{} (log: {})\n", total_, total_ == 1 ? "" : "s", setting.audit_path);
  const policy::RuleChooser chooser(machine, policy::RuleChooser::Presets::all);
  for (const Entry& entry : entries_) {
    std::string what = entry.host.empty() ? "a connection" : fmt::format("{}:{}", entry.host, entry.port);
    if (!entry.method.empty()) what.insert(0, entry.method + ' ');
    what.append(entry.path, 0, max_shown_path).append(entry.path.size() > max_shown_path ? "..." : "");
    if (entry.count > 1) what += fmt::format(" and {} more", entry.count - 1);
    if (setting.has_other_tools && !entry.program.empty())
      what += fmt::format(" from {} (tool {})", entry.program, entry.tool);
    text += fmt::format("  {}: {}\n", printable(what), code_of(entry.reason));
    if (const std::string fix = remedy(entry, setting, chooser); !fix.empty())
      text += fmt::format("    to allow: {}\n", fix);
  }
  if (left_out_ > 0) text += fmt::format("  and {} more in the log\n", left_out_);
  return text;
}

}  // namespace penstock::sandbox
