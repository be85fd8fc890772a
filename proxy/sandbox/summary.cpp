#include "proxy/sandbox/summary.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "policy/decide/shortfall.hpp"
#include "policy/load/presets.hpp"

namespace penstock::sandbox {
namespace {

constexpr std::size_t max_shown_path = 60;
constexpr std::size_t max_shown_message = 400;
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

/// Whether an allowed request failed through no act of the command's. A credential reports its own failure.
bool has_failed(const audit::Record& record) {
  return record.decision != audit::Decision::deny && record.reason && can_be_told(*record.reason) &&
         status_of(*record.reason) >= 500 && record.reason != Reason::credential_unavailable;
}

std::string shortened(const std::string& text, std::size_t size) {
  return text.size() > size ? text.substr(0, size) + "..." : text;
}

std::string requests(std::uint64_t count) { return fmt::format("{} request{}", count, count == 1 ? "" : "s"); }

std::string times(std::uint64_t count) { return count > 1 ? fmt::format(", {} times", count) : ""; }

std::string describe(const Usage& usage) {
  return fmt::format("{}{} tokens ({} in, {} out, {} cached){}", usage.is_incomplete ? "at least " : "", usage.tokens(),
                     usage.input, usage.output, usage.cache_read + usage.cache_write,
                     usage.cost ? fmt::format(", which cost {}", format_money(*usage.cost)) : "");
}

}  // namespace

void Summary::Requests::add(const pipeline::Refused& request) {
  ++total;
  const auto same = std::ranges::find_if(entries, [&](const Entry& entry) {
    return entry.host == request.host && entry.port == request.port && entry.reason == request.reason &&
           entry.suggestion == request.suggestion && entry.tool == request.tool;
  });
  if (same != entries.end()) {
    ++same->count;
  } else if (entries.size() == max_entries) {
    ++left_out;
  } else {
    entries.push_back({std::string(request.method), std::string(request.host), request.port, std::string(request.path),
                       request.reason, std::string(request.message), std::string(request.suggestion),
                       std::string(request.tool), std::string(request.program)});
  }
}

void Summary::add(const pipeline::Refused& refused) {
  const auto host = Host::parse(refused.host);
  const bool is_telemetry = host && policy::loader::is_telemetry(*host, refused.path);
  const std::lock_guard lock(mutex_);
  if (is_telemetry) {
    ++telemetry_;
  } else {
    refused_.add(refused);
  }
}

void Summary::add(const std::string& message) {
  const std::lock_guard lock(mutex_);
  if (messages_.size() < max_entries && std::ranges::count(messages_, message) == 0) messages_.push_back(message);
}

void Summary::add(const audit::Record& record) {
  if (has_failed(record)) {
    const std::lock_guard lock(mutex_);
    failed_.add({record.method, record.host, record.port, record.path, *record.reason, record.message, "", record.tool,
                 record.program});
  }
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
  const policy::Query query{*host, entry.port, entry.port != 80, entry.method, entry.path};
  if (policy::is_for_postgres(query)) return {};  // No option can give it a password. The message has the rule.
  const std::string_view preset = chooser.preset_for(query);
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
  if (telemetry_ > 0) text += fmt::format("penstock: blocked the agent's telemetry ({})\n", requests(telemetry_));
  const policy::RuleChooser chooser(machine, policy::RuleChooser::Presets::all);
  return text + failed_.text("could not complete", setting, chooser) + refused_.text("refused", setting, chooser);
}

std::string Summary::Requests::text(std::string_view verb, const Setting& setting,
                                    const policy::RuleChooser& chooser) const {
  if (total == 0) return {};
  std::string text = fmt::format("penstock: {} {} (log: {})\n", verb, requests(total), setting.audit_path);
  for (const Entry& entry : entries) {
    std::string what = entry.host.empty() ? "a connection" : fmt::format("{}:{}", entry.host, entry.port);
    if (!entry.method.empty()) what.insert(0, entry.method + ' ');
    what += shortened(entry.path, max_shown_path);
    if (entry.count > 1) what += fmt::format(" and {} more", entry.count - 1);
    if (setting.has_other_tools && !entry.program.empty())
      what += fmt::format(" from {} (tool {})", entry.program, entry.tool);
    text += fmt::format("  {}: {}\n", printable(what), code_of(entry.reason));
    if (const std::string fix = remedy(entry, setting, chooser); !fix.empty()) {
      text += fmt::format("    to allow: {}\n", fix);
    } else if (!entry.message.empty()) {
      text += fmt::format("    {}\n", printable(shortened(entry.message, max_shown_message)));
    }
  }
  if (left_out > 0) text += fmt::format("  and {} more in the log\n", left_out);
  return text;
}

}  // namespace penstock::sandbox
