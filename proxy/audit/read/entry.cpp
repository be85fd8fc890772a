#include "proxy/audit/read/entry.hpp"

#include <array>

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parser.hpp>

#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "proxy/audit/write/line_hash.hpp"

namespace penstock::reports {
namespace {

namespace json = boost::json;

constexpr std::pair<std::string_view, std::string_view Entry::*> texts[] = {
    {"time", &Entry::time},         {"event", &Entry::event},   {"id", &Entry::id},
    {"tool", &Entry::tool},         {"grant", &Entry::grant},   {"method", &Entry::method},
    {"scheme", &Entry::scheme},     {"host", &Entry::host},     {"path", &Entry::path},
    {"decision", &Entry::decision}, {"reason", &Entry::reason}, {"credential", &Entry::credential},
    {"address", &Entry::address}};

constexpr std::pair<std::string_view, std::uint64_t Entry::*> numbers[] = {{"port", &Entry::port},
                                                                           {"status", &Entry::status},
                                                                           {"bytes_up", &Entry::bytes_up},
                                                                           {"bytes_down", &Entry::bytes_down},
                                                                           {"count", &Entry::count}};

void take_member(Entry& entry, std::string_view key, const json::value& value) {
  if (const json::string* text = value.if_string()) {
    for (const auto& [name, field] : texts) {
      if (name == key) entry.*field = *text;
    }
  }
  for (const auto& [name, field] : numbers) {
    if (name != key) continue;
    boost::system::error_code error;
    const auto number = value.to_number<std::uint64_t>(error);
    if (error) {
      entry.bad_number = name;
    } else {
      entry.*field = number;
    }
  }
}

std::string bracketed(std::string_view host) {
  return host.find(':') == std::string_view::npos ? std::string(host) : '[' + std::string(host) + ']';
}

}  // namespace

std::string_view Entry::text(std::string_view name) const { return string_member(*members, name).value_or(""); }

std::optional<std::string_view> Entry::label(std::string_view name) const {
  const json::object* labels = object_member(*members, "labels");
  return labels != nullptr ? string_member(*labels, name) : std::nullopt;
}

std::string Entry::authority() const { return bracketed(host) + (port == 0 ? "" : ':' + std::to_string(port)); }

std::string Entry::url() const {
  if (scheme.empty()) return authority().append(path);
  const bool has_usual_port = (scheme == "https" && port == 443) || (scheme == "http" && port == 80);
  return std::string(scheme).append("://").append(has_usual_port ? bracketed(host) : authority()).append(path);
}

struct EntryParser::State {
  std::array<unsigned char, 16384> space;
  json::monotonic_resource memory{space.data(), space.size()};
  json::parser parser;
  std::optional<json::value> value;
};

EntryParser::EntryParser() : state_(std::make_unique<State>()) {}
EntryParser::~EntryParser() = default;

std::optional<Entry> EntryParser::parse(std::string_view line) {
  state_->value.reset();
  state_->parser.reset();
  state_->memory.release();
  state_->parser.reset(&state_->memory);
  boost::system::error_code error;
  state_->parser.write(line, error);
  if (error) return std::nullopt;
  Entry entry{.line = line, .members = state_->value.emplace(state_->parser.release()).if_object()};
  if (entry.members == nullptr) return std::nullopt;
  for (const auto& member : *entry.members) take_member(entry, member.key(), member.value());
  return entry.event.empty() ? std::nullopt : std::optional(entry);
}

std::string_view without_port(std::string_view client) {
  if (client.starts_with('[')) return client.substr(1, client.find(']') - 1);
  const std::size_t colon = client.find(':');
  return colon == client.rfind(':') ? client.substr(0, colon) : client;
}

bool lacked_a_rule(std::string_view reason) {
  return reason == "host_not_allowed" || reason == "port_not_allowed" || reason == "method_not_allowed" ||
         reason == "path_not_allowed";
}

std::optional<std::uint64_t> seq_of(std::string_view line) {
  const std::size_t start = audit::line_opening.size();
  const std::size_t comma = line.find(',', start);
  if (!line.starts_with(audit::line_opening) || comma == std::string_view::npos) return std::nullopt;
  return parse_unsigned(line.substr(start, comma - start));
}

std::string_view time_of(std::string_view line) {
  constexpr std::string_view key = R"("time":)";
  const std::size_t found = line.find(key);
  if (found == std::string_view::npos) return {};
  line.remove_prefix(found + key.size());
  take_until(line, '"');
  return take_until(line, '"');
}

}  // namespace penstock::reports
