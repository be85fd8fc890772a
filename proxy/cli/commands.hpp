#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proxy/cli/audit/options.hpp"

namespace penstock::cli {

/// `run` also returns its command's code, whatever that is.
enum class Exit { yes = 0, no = 1, unusable = 2, cannot_run = 125 };

struct RunOptions {
  std::vector<std::string> allow;
  std::vector<std::string> presets;
  std::vector<std::string> limits;
  std::optional<std::string> learn;
  std::optional<std::string> audit;
  std::vector<std::uint16_t> forward;
  std::vector<std::uint16_t> publish;
  std::vector<std::string> env;
  std::vector<std::string> hide;
  std::vector<std::string> read_only;
  std::vector<std::string> writable;
  bool all_files = false;
  bool ask = false;
  std::vector<std::string> command;
};

struct FirewallOptions {
  std::string backend;  // Empty: by what is installed.
  std::optional<std::string> uid;
  std::vector<std::string> interfaces;
};

struct GrantOptions {
  std::optional<std::string> ttl;
  std::optional<std::string> source;
  std::vector<std::string> labels;
  std::vector<std::string> allow;
  std::vector<std::string> deny;
  std::vector<std::string> limits;
  std::string id;
};

struct ApprovalOptions {
  std::string id;
  std::optional<std::string> name;
  std::optional<std::string> message;
  std::optional<std::string> scope;
  std::optional<std::string> width;
};

struct AllowOptions {
  std::vector<std::string> words;  // Of the rule.
  std::optional<std::string> grant;
  std::optional<std::string> ttl;
  bool save = false;
};

struct ConsoleOptions {
  std::uint16_t port = 0;
  std::vector<std::string> logs;
};

/// The command line. Each command reads the part that it offers.
struct Options {
  std::optional<std::string> policy;
  std::optional<std::string> tool;
  std::optional<std::string> live_run;
  bool json = false;
  bool all = false;
  std::string method;
  std::string url;
  std::optional<std::string> at;
  std::string old_policy;
  std::string new_policy;
  std::string file = "-";
  std::vector<std::string> presets;
  RunOptions run;
  bool take_over = false;
  std::optional<std::string> bundle;
  std::optional<std::string> new_ca;  // A directory.
  AuditOptions audit;
  FirewallOptions firewall;
  GrantOptions grant;
  ApprovalOptions approvals;
  AllowOptions allow;
  ConsoleOptions console;
};

Exit serve(const Options& options);
Exit run(const Options& options);
Exit runs_list(const Options& options);
Exit runs_reload(const Options& options);
Exit runs_clean(const Options& options);
Exit allow(const Options& options);
Exit serve_console(const Options& options);
Exit init(const Options& options);
Exit presets(const Options& options);
Exit check(const Options& options);
Exit diff(const Options& options);
Exit explain(const Options& options);
Exit scan(const Options& options);
Exit env(const Options& options);
Exit ca(const Options& options);
Exit jwks(const Options& options);
Exit grant_create(const Options& options);
Exit grant_list(const Options& options);
Exit grant_extend(const Options& options);
Exit grant_freeze(const Options& options);
Exit grant_thaw(const Options& options);
Exit grant_revoke(const Options& options);
Exit approvals_list(const Options& options);
Exit approvals_show(const Options& options);
Exit approvals_approve(const Options& options);
Exit approvals_deny(const Options& options);
Exit audit_show(const Options& options);
Exit audit_summary(const Options& options);
Exit audit_verify(const Options& options);
Exit audit_suggest(const Options& options);
Exit firewall_print(const Options& options);
Exit firewall_apply(const Options& options);
Exit firewall_remove(const Options& options);
Exit firewall_verify(const Options& options);

}  // namespace penstock::cli
