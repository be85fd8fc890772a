#include "proxy/audit/write/record.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>

#include "policy/base/encoding.hpp"

namespace penstock::audit {
namespace {

using namespace std::chrono;

std::string_view name_of(Event event) {
  switch (event) {
    case Event::request:
      return "request";
    case Event::tunnel:
      return "tunnel";
    case Event::begin:
      return "begin";
    case Event::recovered:
      return "recovered";
    case Event::start:
      return "start";
    case Event::stop:
      return "stop";
    case Event::unclean_stop:
      return "unclean_stop";
    case Event::grant:
      return "grant";
    case Event::mint:
      return "mint";
    case Event::reload:
      return "reload";
    case Event::rule:
      return "rule";
    case Event::approval:
      return "approval";
    case Event::lost:
      break;
  }
  return "lost";
}

// Each `opening` is a member's comma, name and colon, so that they cost one append.
void append_text(std::string& out, std::string_view opening, std::string_view text) {
  if (text.empty()) return;
  out += opening;
  append_json_string(out, text);
}

void append_number(std::string& out, std::string_view opening, std::uint64_t number) {
  std::array<char, 20> digits;
  const char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
  out += opening;
  out.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
}

void append_thousandths(std::string& out, std::int64_t count) {
  out += '.';
  for (const int unit : {100, 10, 1}) out += static_cast<char>('0' + count / unit % 10);
}

void append_duration(std::string& out, Duration elapsed) {
  const auto count = std::max<std::int64_t>(floor<microseconds>(elapsed).count(), 0);
  append_number(out, R"(,"duration_ms":)", count / 1000);
  append_thousandths(out, count);
}

void append_usage(std::string& out, const Usage& usage) {
  append_json_string(out.append(R"(,"usage":{"model":)"), usage.model);
  append_number(out, R"(,"input_tokens":)", usage.input);
  append_number(out, R"(,"output_tokens":)", usage.output);
  append_number(out, R"(,"cache_read_tokens":)", usage.cache_read);
  append_number(out, R"(,"cache_write_tokens":)", usage.cache_write);
  if (usage.cost) out.append(R"(,"cost":)").append(format_money(*usage.cost));
  out += usage.is_incomplete ? R"(,"incomplete":true})" : "}";
}

void append_findings(std::string& out, std::span<const Finding> findings) {
  std::string_view opening = R"(,"findings":[{"detector":)";
  for (const Finding& finding : findings) {
    out += opening;
    append_json_string(out, finding.detector);
    append_text(out, R"(,"where":)", finding.where);
    append_text(out, R"(,"action":)", finding.action);
    opening = R"(},{"detector":)";
  }
  out += "}]";
}

}  // namespace

std::string_view name_of(Decision decision) {
  switch (decision) {
    case Decision::allow:
      return "allow";
    case Decision::would_deny:
      return "would_deny";
    case Decision::deny:
      break;
  }
  return "deny";
}

static void append_time(std::string& out, WallTime time) {
  thread_local sys_seconds cached_second = sys_seconds::min();
  thread_local std::array<char, sizeof "2026-01-02T03:04:05"> cached_text{};
  const auto second = floor<seconds>(time);
  if (second != cached_second) {
    const std::time_t count = second.time_since_epoch().count();
    std::tm parts{};
    std::strftime(cached_text.data(), cached_text.size(), "%FT%T", ::gmtime_r(&count, &parts));
    cached_second = second;
  }
  out += '"';
  out.append(cached_text.data(), cached_text.size() - 1);
  append_thousandths(out, floor<milliseconds>(time - second).count());
  out += "Z\"";
}

std::string format_time(WallTime time) {
  std::string quoted;
  append_time(quoted, time);
  return quoted.substr(1, quoted.size() - 2);
}

void append_members(std::string& out, const Record& record, WallTime time) {
  out += R"("time":)";
  append_time(out, time);
  append_text(out, R"(,"event":)", name_of(record.event));
  append_text(out, R"(,"id":)", record.id);
  append_text(out, R"(,"action":)", record.action);
  append_text(out, R"(,"tool":)", record.tool);
  append_text(out, R"(,"program":)", record.program);
  append_text(out, R"(,"grant":)", record.grant);
  if (!record.labels.empty()) out.append(R"(,"labels":)").append(record.labels);
  if (record.expires_at) append_time(out.append(R"(,"expires_at":)"), *record.expires_at);
  append_text(out, R"(,"client":)", record.client);
  append_text(out, R"(,"protocol":)", record.protocol);
  append_text(out, R"(,"method":)", record.method);
  append_text(out, R"(,"scheme":)", record.scheme);
  append_text(out, R"(,"host":)", record.host);
  if (record.port != 0) append_number(out, R"(,"port":)", record.port);
  append_text(out, R"(,"path":)", record.path);
  if (record.decision) append_text(out, R"(,"decision":)", name_of(*record.decision));
  if (record.reason) append_text(out, R"(,"reason":)", code_of(*record.reason));
  append_text(out, R"(,"message":)", record.message);
  append_text(out, R"(,"rule":)", record.rule);
  append_text(out, R"(,"credential":)", record.credential);
  append_text(out, R"(,"address":)", record.address);
  if (record.status > 0) append_number(out, R"(,"status":)", record.status);
  if (record.bytes_up) append_number(out, R"(,"bytes_up":)", *record.bytes_up);
  if (record.bytes_down) append_number(out, R"(,"bytes_down":)", *record.bytes_down);
  if (record.duration) append_duration(out, *record.duration);
  if (!record.findings.empty()) append_findings(out, record.findings);
  if (record.usage != nullptr) append_usage(out, *record.usage);
  if (!record.policy.empty()) out.append(R"(,"policy":")").append(record.policy).push_back('"');
  out += record.extra;
}

}  // namespace penstock::audit
