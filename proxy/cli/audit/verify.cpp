#include "proxy/audit/read/verify.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/load/load.hpp"
#include "proxy/audit/read/log_files.hpp"
#include "proxy/audit/read/table.hpp"
#include "proxy/cli/audit/input.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/credentials/secret_reader.hpp"

namespace penstock::cli {
namespace {

using policy::SecretRef;
using reports::counted;
using reports::Verdict;

/// Empty for none.
Result<Secret> choose_key(const Options& options) {
  const AuditOptions& wanted = options.audit;
  if (wanted.no_key) return Secret("");
  if (!wanted.key_file.empty()) return credentials::read_secret({SecretRef::Kind::file, wanted.key_file});
  if (!wanted.key_env.empty()) return credentials::read_secret({SecretRef::Kind::env, wanted.key_env});
  const Result<policy::Policy> policy = policy::load_chosen(options.policy);
  if (!policy) return policy.error();
  if (!policy->audit.key) return Secret("");
  return credentials::read_secret(*policy->audit.key);
}

bool may_continue(const reports::LogFiles& first, const reports::LogFiles& second) {
  if (reports::is_rotated(first.paths.back())) return true;
  if (reports::is_rotated(second.paths.front())) return false;
  return first.replica.empty() || second.replica.empty() || first.replica == second.replica;
}

/// The files, in sets that are checked each on its own. Files that were only moved or renamed stay in one set, so
/// that the links between them are checked too.
std::vector<std::vector<std::string>> unrelated_sets(const std::vector<std::string>& paths) {
  std::vector<std::vector<std::string>> sets;
  const reports::LogFiles* last = nullptr;
  for (const std::vector<reports::LogFiles> logs = reports::group_into_logs(paths); const auto& log : logs) {
    if (last == nullptr || !may_continue(*last, log)) sets.emplace_back();
    sets.back().insert(sets.back().end(), log.paths.begin(), log.paths.end());
    last = &log;
  }
  return sets;
}

Result<Verdict> verify_each(reports::Logs logs, const reports::Demands& demands) {
  const std::vector<std::vector<std::string>> sets = unrelated_sets(logs.paths);
  if (sets.size() > 1 && !demands.anchor.empty()) {
    return Error{Reason::bad_configuration, "an anchor belongs to one log; give only that log's files"};
  }
  Verdict all;
  for (const std::vector<std::string>& paths : sets) {
    logs.paths = paths;
    Result<Verdict> one = reports::verify(logs, demands);
    if (!one || one->breach) return one;
    for (const auto count : {&Verdict::records, &Verdict::chains, &Verdict::recovered_lines, &Verdict::torn_at_end,
                             &Verdict::unclean_stops, &Verdict::unended_starts}) {
      (*one).*count += all.*count;
    }
    one->first_seq = std::max(one->first_seq, all.first_seq);
    all = std::move(*one);
  }
  return all;
}

void print_text(const Verdict& verdict, bool is_keyed) {
  if (const auto& breach = verdict.breach) {
    fmt::print("{} at line {} of {}: {}\n", paint(stdout, Colour::red, "broken"), breach->line, printable(breach->file),
               breach->why);
    return;
  }
  const auto row = [](std::string_view label, std::string_view value) { fmt::print("  {:<12}{}\n", label, value); };
  fmt::print("{}: {}{}\n", paint(stdout, Colour::green, "intact"), counted(verdict.records, "record"),
             verdict.chains > 1 ? fmt::format(" in {} separate chains", verdict.chains) : "");
  if (verdict.chains == 1) row("seq", fmt::format("{} to {}", verdict.first_seq, verdict.last_seq));
  if (verdict.records != 0) row("last hash", verdict.last_hash);
  if (verdict.recovered_lines != 0) row("recovered", counted(verdict.recovered_lines, "torn line"));
  if (verdict.unclean_stops != 0) {
    row("unclean", counted(verdict.unclean_stops, "unclean stop") + "; see the `unclean_stop` records");
  }
  if (verdict.unended_starts != 0) {
    row("no stop",
        counted(verdict.unended_starts, "start") + " with no stop: the proxy still runs, or stopped uncleanly");
  }
  if (verdict.torn_at_end != 0) row("unchecked", counted(verdict.torn_at_end, "torn line") + " at the end");
  if (verdict.first_seq > 1) row("unchecked", fmt::format("what came before seq {}", verdict.first_seq));
  fmt::print(
      "This cannot detect a changed last line or lines cut from the end (keep the last hash for a later --anchor),\n"
      "or a rewrite by someone who {}.\n",
      is_keyed ? "has the key" : "can write the file (audit.key prevents that)");
}

void print_as_json(const Verdict& verdict, bool is_keyed) {
  boost::json::object json;
  json.insert({{"intact", !verdict.breach}, {"keyed", is_keyed}});
  if (const auto& breach = verdict.breach) {
    json.insert({{"file", breach->file}, {"line", breach->line}, {"message", breach->why}});
    return print_json(json);
  }
  for (const auto& [name, count] : {std::pair("records", verdict.records),
                                    {"chains", verdict.chains},
                                    {"first_seq", verdict.first_seq},
                                    {"last_seq", verdict.last_seq},
                                    {"recovered_lines", verdict.recovered_lines},
                                    {"torn_at_end", verdict.torn_at_end},
                                    {"unclean_stops", verdict.unclean_stops},
                                    {"unended_starts", verdict.unended_starts}}) {
    json[name] = count;
  }
  if (verdict.records != 0) json["last_hash"] = verdict.last_hash;
  print_json(json);
}

}  // namespace

Exit audit_verify(const Options& options) {
  const std::string anchor = lower_case(options.audit.anchor);
  if (!anchor.empty() && (anchor.size() != 64 || anchor.find_first_not_of("0123456789abcdef") != std::string::npos)) {
    return fail("--anchor takes the 64 hex digits that an earlier verify printed as the last hash");
  }
  const Result<Secret> key = choose_key(options);
  if (!key) return fail(key.error().message);
  AuditInput input(options.audit);
  const Result<Verdict> verdict = verify_each(input.logs(), {key->reveal(), anchor, options.audit.partial});
  input.clear_progress();
  if (!verdict) return fail(verdict.error().message);
  (options.json ? print_as_json : print_text)(*verdict, key->size() != 0);
  return verdict->breach ? Exit::no : Exit::yes;
}

}  // namespace penstock::cli
