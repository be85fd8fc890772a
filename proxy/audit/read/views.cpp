#include "proxy/audit/read/views.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"

namespace penstock::reports {
namespace {

namespace json = boost::json;

constexpr std::size_t shown_id_size = 8;

std::string plain(const json::value& value) {
  if (value.is_string()) return printable(value.get_string());
  if (value.is_double()) return fmt::format("{}", value.get_double());
  return ascii_json(json::serialize(value));
}

void append_list(std::string& text, const json::array& items) {
  for (const json::value& item : items) {
    const json::array* pair = item.if_array();
    const bool is_header = pair != nullptr && pair->size() == 2;
    text += fmt::format("    {}\n", is_header ? plain(pair->front()) + ": " + plain(pair->back()) : plain(item));
  }
}

void append_body(std::string& text, const json::object& body) {
  for (std::string_view rest = string_member(body, "text").value_or(""); !rest.empty();) {
    text += fmt::format("    | {}\n", printable(take_until(rest, '\n')));
  }
  for (const char* flag : {"binary", "truncated"}) {
    if (body.contains(flag)) text += fmt::format("    ({})\n", flag);
  }
}

/// What a record that is no exchange is about.
std::string subject_of(const Entry& entry) {
  std::string words;
  const std::string url = entry.url();
  for (const std::string_view part :
       {entry.text("action"), entry.method, url.empty() ? entry.grant : url, entry.credential, entry.text("message")}) {
    if (!part.empty()) words.append(words.empty() ? "" : " ").append(part);
  }
  return words;
}

}  // namespace

Table table_of_records(bool with_replica) {
  std::vector<Table::Column> columns{{"TIME", false, sizeof "2026-01-02T03:04:05.678Z" - 1},
                                     {"ID", false, shown_id_size},
                                     {"TOOL"},
                                     {"DECISION"},
                                     {"STATUS", true},
                                     {"UP", true, sizeof "999.9 kB" - 1},
                                     {"DOWN", true, sizeof "999.9 kB" - 1},
                                     {"REASON"},
                                     {"WHAT"}};
  if (with_replica) columns.insert(columns.begin() + 1, {"REPLICA"});
  return Table(std::move(columns));
}

std::vector<std::string> row_of(const Entry& entry, std::string_view open_word, bool with_replica) {
  const bool has_ended = entry.is_exchange() && !entry.is_begin();
  std::string status(entry.is_begin() ? open_word : "");
  if (entry.status != 0) status = std::to_string(entry.status);
  std::string what(entry.is_exchange() && !entry.method.empty() ? entry.method : entry.event);
  const std::string subject = entry.is_exchange() ? entry.url() : subject_of(entry);
  const std::string_view program = entry.text("program");
  if (!subject.empty()) what.append(" ").append(subject);
  std::vector<std::string> row{std::string(entry.time),
                               std::string(entry.id.substr(0, shown_id_size)),
                               std::string(entry.tool).append(program.empty() ? "" : "/").append(program),
                               std::string(entry.decision),
                               status,
                               has_ended ? format_size(entry.bytes_up) : "",
                               has_ended ? format_size(entry.bytes_down) : "",
                               std::string(entry.reason),
                               what};
  if (with_replica) row.emplace(row.begin() + 1, entry.text("replica"));
  return row;
}

std::string in_full(const Entry& entry) {
  std::string text;
  for (const auto& member : *entry.members) {
    const std::string name = printable(member.key());
    const json::value& value = member.value();
    const bool is_body = value.is_object() && name.ends_with("_body");
    text += is_body || value.is_array() ? name + '\n' : fmt::format("{:<12} {}\n", name, plain(value));
    if (is_body) append_body(text, value.get_object());
    if (value.is_array()) append_list(text, value.get_array());
  }
  return text;
}

std::string ascii_json(std::string_view json) {
  const auto is_wide = [](char c) { return static_cast<unsigned char>(c) >= 0x7f; };
  std::string text;
  text.reserve(json.size());
  while (!json.empty()) {
    // JSON has control bytes only as white space, and bytes past ASCII only inside strings.
    const auto run = static_cast<std::size_t>(std::ranges::find_if_not(json, is_wide) - json.begin());
    if (run == 0) {
      text += std::max(json.front(), ' ');
    } else {
      std::string quoted;
      append_json_string(quoted, json.substr(0, run));
      text.append(quoted, 1, quoted.size() - 2);
    }
    json.remove_prefix(std::max<std::size_t>(run, 1));
  }
  return text;
}

}  // namespace penstock::reports
