#include "proxy/console/refusals.hpp"

#include <fmt/format.h>

#include "policy/load/presets.hpp"
#include "policy/rules/url.hpp"
#include "proxy/audit/write/record.hpp"

namespace penstock::console {
namespace {

constexpr std::size_t requests_in_a_group = 8;

}  // namespace

bool Refusal::lacked_a_rule() const { return reports::lacked_a_rule(reason); }

void Refusal::choose_offline(const policy::RuleChooser& chooser) {
  choices.emplace();
  const Result<policy::Url> parsed = policy::Url::parse(requests.front().url);
  if (!parsed || !lacked_a_rule()) return;
  const policy::Query query{parsed->authority.host, parsed->authority.port, parsed->tls,
                            is_raw ? "" : std::string_view(requests.front().method),
                            is_raw ? "" : std::string_view(parsed->path)};
  for (const auto& [width, rule] : chooser.choices_for(policy::Tool(), query))
    choices->push_back({{"width", width}, {"rule", rule}});
}

boost::json::object Refusal::json() const {
  boost::json::object json{{"tool", tool},
                           {"reason", reason},
                           {"message", requests.front().message},
                           {"count", count},
                           {"last", audit::format_time(last)},
                           {"choices", choices.value_or(boost::json::array())}};
  if (!host.empty()) json.insert({{"host", host}, {"port", port}});
  if (!requests.front().program.empty()) json["program"] = requests.front().program;
  if (!is_raw) json.insert({{"method", requests.front().method}, {"path", requests.front().path}});
  return json;
}

void Refusals::add(const reports::Entry& entry, std::string_view sandbox, WallTime time) {
  const Result<Host> host = Host::parse(entry.host);
  if (host && policy::loader::is_telemetry(*host, entry.path)) return;
  const bool is_raw = entry.event == "tunnel";
  // One rule for the host serves all who read from it.
  const bool only_reads = is_raw || entry.method == "GET" || entry.method == "HEAD";
  Refusal& group = groups[fmt::format("{} {} {} {} {} {}", sandbox, entry.tool, entry.authority(), entry.reason,
                                      only_reads ? "" : entry.method, only_reads ? "" : entry.path)];
  if (group.number == 0) {
    group = {.number = ++made_,
             .sandbox = std::string(sandbox),
             .tool = std::string(entry.tool),
             .grant = std::string(entry.grant),
             .host = std::string(entry.host),
             .reason = std::string(entry.reason),
             .port = entry.port,
             .is_raw = is_raw};
  }
  if (group.requests.size() < requests_in_a_group &&
      std::ranges::count(group.requests, entry.path, &Refusal::Request::path) == 0) {
    group.requests.push_back({std::string(entry.method), std::string(entry.path),
                              is_raw ? "https://" + entry.authority() : entry.url(), std::string(entry.text("message")),
                              std::string(entry.text("program"))});
  }
  group.count += entry.count;
  group.last = std::max(group.last, time);
}

void Refusals::note_lifted(const std::string& key) {
  Refusal& group = groups.items.at(key);
  group.requests.erase(group.requests.begin());
  group.number = ++made_;  // A card's rules never change once it is drawn.
  group.count = group.requests.size();
  group.choices.reset();
  group.is_stale = true;
  if (group.requests.empty()) groups.items.erase(key);
}

void Refusals::note_change_of_rules() {
  for (auto& [key, group] : groups.items) group.is_stale = true;
}

}  // namespace penstock::console
