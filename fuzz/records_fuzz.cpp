// What the proxy reads that is not traffic: audit logs, admin bodies, the store's records, issuers' replies and package
// managers' settings. The first byte, a digit, chooses one.

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>

#include <fcntl.h>
#include <fmt/format.h>

#include "fuzz/canned_issuer.hpp"
#include "fuzz/target.hpp"
#include "policy/base/json.hpp"
#include "policy/load/load.hpp"
#include "proxy/admin/grant_terms.hpp"
#include "proxy/audit/read/har.hpp"
#include "proxy/audit/read/suggest.hpp"
#include "proxy/audit/read/totals.hpp"
#include "proxy/audit/read/verify.hpp"
#include "proxy/audit/read/views.hpp"
#include "proxy/audit/write/chain.hpp"
#include "proxy/audit/write/record.hpp"
#include "proxy/audit/write/tail.hpp"
#include "proxy/redis/grant_calls.hpp"
#include "tests/support/scratch_directory.hpp"

namespace {

using namespace penstock;
using namespace std::chrono_literals;

const testing::ScratchDirectory& scratch() {
  static const testing::ScratchDirectory directory;
  return directory;
}

/// A new file each time, since file systems flush one that is overwritten.
std::string put(std::string_view name, std::string_view content) {
  const std::filesystem::path path = scratch().path(name);
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);
  return scratch().write(name, content);
}

void require_printable(std::string_view text) {
  require(std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }),
          "a log can write to the terminal: " + printable(text));
}

void check_reports(std::string_view content) {
  const reports::Logs logs{.paths = {put("log/audit.jsonl", content)},
                           .on_problem = [](const std::string& words) { require_printable(words); }};
  reports::Har har;
  std::string archive = reports::Har::opening("1");
  reports::Totals totals;
  const Status read = reports::read_outcomes(logs, [&](const reports::Entry& entry) {
    require_printable(reports::in_full(entry));
    require_printable(reports::ascii_json(entry.line));
    require(parse_json_object(reports::ascii_json(entry.line)) == *entry.members, "escaping changed a record");
    archive += har.add(entry);
    totals.add(entry);
  });
  require(read.has_value(), "a log could not be read");
  require_printable(archive);
  require(parse_json_object(archive + reports::Har::closing()).has_value(), "an archive is not JSON: " + archive);
  for (const reports::Tally* tally : totals.tallies()) {
    for (const reports::Tally::Row& row : tally->rows()) std::ranges::for_each(row.keys, require_printable);
  }
  const Result<std::string> policy = reports::suggest(logs, {}, content.size() % 2 == 0);
  require(policy.has_value(), policy ? "" : "a suggestion does not load: " + policy.error().message);
  require_printable(*policy);
}

/// Whatever a crash left, the proxy can carry the chain on, and a log that held before still holds.
void check_recovery(std::string_view content) {
  const reports::Logs logs{.paths = {put("log/audit.jsonl", content)}};
  const std::string& path = logs.paths.front();
  const auto opened = [&] { return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC)); };
  const Result<reports::Verdict> before = reports::verify(logs, {});
  require(before.has_value(), "a log could not be read");
  if (before->breach) require_printable(before->breach->why);

  audit::Chain chain(*audit::LineHasher::create(""));
  const Result<audit::Chain::Resumption> resumed = chain.resume(opened(), path, {});
  require(resumed || before->breach, "a sound log cannot be resumed");
  if (!resumed) return;
  std::string longer = std::string(content) + resumed->repair;
  std::string members;
  audit::append_members(members, {.event = audit::Event::start}, {});
  chain.append_line(longer, members);
  put("log/audit.jsonl", longer);

  const Result<audit::Tail> tail = audit::read_tail(opened(), path);
  require(tail && tail->torn.empty() && tail->last_number == chain.last_number(), "the log is still torn");
  const Result<reports::Verdict> after = reports::verify(logs, {});
  require(after && (before->breach || !after->breach), "resuming broke the chain");
}

void check_grant_terms(std::string_view body) {
  const Result<grants::Terms> terms = server::parse_grant_terms(body);
  if (!terms) return require(terms.error().reason == Reason::bad_request, "a bad body is not a bad request");
  require(!terms->tool.empty() && terms->ttl > 0s && terms->ttl <= std::chrono::days(366), "the terms are unusable");
  const std::string repeated = R"({"tool":"other",)" + std::string(body.substr(body.find('{') + 1));
  require(!server::parse_grant_terms(repeated), "a repeated key was taken");
}

/// An id, a space and the record.
void check_stored_grant(std::string_view record) {
  const std::string id(take_until(record, ' '));
  const WallTime stored_now(1'700'000'000s);
  const grants::GrantPtr stored = redis::parse_grant(id, record, stored_now, Instant());
  if (!stored) return;
  const grants::Grant& grant = *stored;
  require(grant.is_live(Instant()) == (!grant.expires_at() || grant.expires_at() > stored_now),
          "a grant outlives its time");
  require(grant.labels.find('\n') == std::string::npos, "labels can start a line of the log");
  const grants::GrantPtr again = redis::parse_grant(id, redis::format_grant(grant), stored_now, Instant());
  require(again && again->digest == grant.digest && again->tool == grant.tool && again->source == grant.source &&
              again->labels == grant.labels && again->scope_text == grant.scope_text &&
              again->is_frozen == grant.is_frozen,
          "a grant reads back as another");
}

void check_moment(std::string_view text) {
  const Result<WallTime> moment = reports::parse_moment(text, WallTime(1'700'000'000s));
  if (!moment) require_printable(moment.error().message);
}

/// The settings choose the hosts that a preset allows, so none may get more than reads.
void check_settings(std::string_view text) {
  // A setting may name further files, which would be the real machine's.
  if (text.find("..") != std::string_view::npos) return;
  const policy::Machine machine{scratch().path("root"), {{"HOME", "/home"}, {"NAME", "npm.test"}}};
  for (const char* name : {"home/.npmrc", "etc/apt/sources.list", "etc/apt/sources.list.d/a.sources"}) {
    put(std::string("root/") + name, text);
  }
  for (const char* preset : {"npm", "apt"}) {
    const std::string yaml = fmt::format("{{version: 1, tools: {{t: {{allow: {{preset: {}}}}}}}}}", preset);
    const Result<policy::Policy> policy = policy::load_text(yaml, "p.yaml", machine);
    if (!policy) {
      require_printable(policy.error().message);
      continue;
    }
    for (const policy::Rule& rule : policy->tools.front().allow) {
      require(!rule.methods.contains("PUT") && !rule.methods.contains("DELETE"), "a registry can be written to");
      require(rule.host.kind() != policy::HostPattern::Kind::any, "a setting allows every host");
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static constexpr std::array checks{check_reports, check_recovery, check_grant_terms,       check_stored_grant,
                                     check_moment,  check_settings, fuzz::check_issuer_reply};
  if (size == 0 || data[0] < '0' || data[0] >= '0' + checks.size()) return 0;
  checks.at(data[0] - '0')({reinterpret_cast<const char*>(data) + 1, size - 1});
  return 0;
}
