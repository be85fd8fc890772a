#include <cstdlib>
#include <exception>
#include <iostream>
#include <span>

#include <CLI/CLI.hpp>
#include <openssl/crypto.h>

#include "proxy/cli/commands.hpp"
#include "proxy/cli/doctor/doctor.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/cli/shell_help.hpp"
#include "proxy/sandbox/signals.hpp"

namespace penstock::cli {
namespace {

using Command = Exit (*)(const Options&);

CLI::Option* add_optional(CLI::App& app, const std::string& flag, const std::string& value_name,
                          std::optional<std::string>& target, const std::string& help) {
  return app.add_option_function<std::string>(
                flag, [&target](const std::string& value) { target = value; }, help)
      ->type_name(value_name);
}

void define_firewall(CLI::App& parent, Options& options, Command& chosen) {
  parent.require_subcommand(1);
  add_optional(parent, "--uid", "UID", options.firewall.uid,
               "For a sidecar: the proxy's user id; only it may connect outside");
  parent
      .add_option("--interface", options.firewall.interfaces, "For a gateway: the sandboxes' interface; may end in *")
      ->type_name("NAME")
      ->allow_extra_args(false);
  parent.add_option("--backend", options.firewall.backend, "Default: nftables, unless only iptables is installed")
      ->check(CLI::IsMember({"nftables", "iptables"}));
  // The parent's callback runs last, and would undo the action's.
  parent.callback(nullptr);
  const auto add_action = [&](const std::string& name, Command command, const std::string& help) {
    parent.add_subcommand(name, help)
        ->fallthrough()
        ->footer("`penstock firewall --help` lists the options.")
        ->callback([&chosen, command] { chosen = command; });
  };
  add_action("print", firewall_print, "Print the rules");
  add_action("apply", firewall_apply, "Put the rules into this network namespace, in place of earlier ones");
  add_action("remove", firewall_remove, "Take the rules out");
  add_action("verify", firewall_verify, "Say whether the rules are in place and unaltered");
}

void define_grant(CLI::App& parent, Options& options, Command& chosen) {
  parent.require_subcommand(1)->callback(nullptr);
  const auto add_action = [&](const std::string& name, Command command, const std::string& help) -> CLI::App& {
    return *parent.add_subcommand(name, help)
                ->fallthrough()
                ->footer("It also takes --policy FILE and --json.")
                ->callback([&chosen, command] { chosen = command; });
  };
  CLI::App& creating = add_action("create", grant_create, "Make a grant, and print its token and proxy URL");
  add_optional(creating, "--tool", "NAME", options.tool,
               "The tool (default: the one named `default`, or the only one)");
  add_optional(creating, "--ttl", "DURATION", options.grant.ttl, "How long it lasts (default: 10m)");
  add_optional(creating, "--source", "ADDRESS", options.grant.source, "Let only this address use it, with no token");
  creating.add_option("--label", options.grant.labels, "A label for the grant's audit records")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  const auto add_terms = [&](const std::string& flag, const std::string& value_name, auto& target,
                             const std::string& help) {
    creating.add_option(flag, target, help)->type_name(value_name)->allow_extra_args(false);
  };
  add_terms("--allow", "RULE", options.grant.allow, "Narrow the tool to this rule, such as 'GET example.com'");
  add_terms("--deny", "RULE", options.grant.deny, "Deny this too");
  add_terms("--limit", "LIMIT", options.grant.limits, "Add this limit, such as 'requests: 100/h'");
  add_action("list", grant_list, "List the live grants");
  CLI::App& extending = add_action("extend", grant_extend, "Change when a grant expires");
  add_optional(extending, "--ttl", "DURATION", options.grant.ttl, "How long it lasts from now")->required();
  for (CLI::App* changing :
       {&extending, &add_action("freeze", grant_freeze, "Refuse all of a grant's traffic, until it is thawed"),
        &add_action("thaw", grant_thaw, "Let a frozen grant work again"),
        &add_action("revoke", grant_revoke, "End a grant and close its connections")}) {
    changing->add_option("ID", options.grant.id, "As `create` and `list` print it")->required();
  }
}

void define_approvals(CLI::App& parent, Options& options, Command& chosen) {
  parent.require_subcommand(1)->callback(nullptr);
  const auto add_action = [&](const std::string& name, Command command, const std::string& help) -> CLI::App& {
    CLI::App& added = *parent.add_subcommand(name, help)->fallthrough();
    added.callback([&chosen, command] { chosen = command; })->footer("It also takes --policy FILE and --json.");
    if (command != approvals_list) {
      added.add_option("ID", options.approvals.id, "As `list` prints it, or its first 8 characters")->required();
    }
    return added;
  };
  add_action("list", approvals_list, "List what waits in the policy's `serve` and in your runs");
  add_action("show", approvals_show, "Print one request with the whole of its body");
  CLI::App& approving = add_action("approve", approvals_approve, "Send a request, or answer a question with yes");
  add_optional(approving, "--scope", "WORD", options.approvals.scope,
               "For a question: once (the default), run or always")
      ->check(CLI::IsMember({"once", "run", "always"}).description(""));
  add_optional(approving, "--width", "WORD", options.approvals.width,
               "For a question: which of its rules, such as request, host or preset (default: the first)");
  for (CLI::App* deciding : {&approving, &add_action("deny", approvals_deny, "Refuse a request")}) {
    add_optional(*deciding, "--name", "NAME", options.approvals.name, "Who decides, for the record");
    add_optional(*deciding, "--message", "TEXT", options.approvals.message,
                 "For the record; a client that is denied reads it too");
  }
}

void define_filters(CLI::App& app, AuditOptions& options) {
  const auto add_repeated = [&](const std::string& flag, const std::string& value_name, auto& target,
                                const std::string& help) {
    return app.add_option(flag, target, help)->type_name(value_name)->allow_extra_args(false)->delimiter(',');
  };
  add_repeated("--tool", "NAME", options.tools, "Only this tool");
  add_repeated("--host", "HOST", options.hosts, "Only this host; '*.name' and a CIDR work too");
  add_repeated("--decision", "WORD", options.decisions, "Only this decision")
      ->check(CLI::IsMember({"allow", "deny", "would_deny"}));
  add_repeated("--grant", "ID", options.grants, "Only this grant");
  add_repeated("--label", "NAME=VALUE", options.labels, "Only grants with this label")->delimiter('\0');
  app.add_option("--since", options.since, "From this time, such as 10m or 2026-01-02T03:04:05Z")->type_name("TIME");
  app.add_option("--until", options.until, "Before this time")->type_name("TIME");
}

void define_audit(CLI::App& parent, Options& options, Command& chosen) {
  AuditOptions& audit = options.audit;
  audit.version = PENSTOCK_VERSION;
  parent.require_subcommand(1);
  parent.callback(nullptr);
  const auto add_action = [&](const std::string& name, Command command, const std::string& help) -> CLI::App& {
    CLI::App& added = *parent.add_subcommand(name, help)->fallthrough();
    added.callback([&chosen, command] { chosen = command; })->footer("It also takes --json and --policy FILE.");
    const bool has_default = command == audit_show || command == audit_summary;
    added
        .add_option("FILE", audit.files,
                    std::string("Logs, in any order; - is stdin") + (has_default ? " (default: the newest run's)" : ""))
        ->required(!has_default);
    return added;
  };

  CLI::App& showing = add_action("show", audit_show, "List records, or show one request in full");
  define_filters(showing, audit);
  CLI::Option* follow = showing.add_flag("-f,--follow", audit.follow, "Go on as the log grows and is rotated");
  showing.add_option("--id", audit.id, "Show every field of the request with this id, or start of an id")
      ->type_name("ID")
      ->excludes(follow);
  showing.add_flag("--har", audit.har, "Print an HTTP Archive")->excludes(follow);

  CLI::App& summing = add_action("summary", audit_summary, "Add up who went where, and what was refused or found");
  define_filters(summing, audit);
  add_optional(summing, "--by", "KEY", audit.by, "One table, by tool, client, grant, model, replica or label:NAME");
  summing.add_option("--top", audit.top, "Rows in each table (default: 20)")
      ->type_name("N")
      ->check(CLI::Range(1, 1'000'000).description(""));

  CLI::App& verifying = add_action("verify", audit_verify, "Check the chain, and name the first bad line");
  CLI::Option* file = verifying.add_option("--key-file", audit.key_file, "The key (default: the policy's audit.key)");
  CLI::Option* variable = verifying.add_option("--key-env", audit.key_env, "The variable that holds the key");
  variable->type_name("NAME")->excludes(file->type_name("FILE"));
  verifying.add_flag("--no-key", audit.no_key, "The chain has no key")->excludes(file, variable);
  verifying.add_option("--anchor", audit.anchor, "The last hash from an earlier verify; the log must still have it")
      ->type_name("HASH");
  verifying.add_flag("--partial", audit.partial, "Accept a log that starts late, or holds several chains");

  CLI::App& suggesting = add_action("suggest", audit_suggest, "Print a narrow policy that allows the traffic");
  define_filters(suggesting, audit);
  suggesting.add_flag("--refused", audit.refused, "Also allow what was refused because no rule matched");
}

void define_run(CLI::App& app, RunOptions& options) {
  const auto add_repeated = [&](const std::string& flag, const std::string& value_name, auto& target,
                                const std::string& help) {
    return app.add_option(flag, target, help)->type_name(value_name)->allow_extra_args(false);
  };
  add_repeated("--allow", "RULE", options.allow,
               "Add a rule, such as 'GET example.com'; with no policy file, this drops the built-in rules");
  add_repeated("--preset", "NAME", options.presets,
               "Add a built-in set of rules, as --allow does; `penstock presets` lists them");
  add_repeated("--limit", "LIMIT", options.limits, "Add this limit, such as 'tokens: 2M/day'");
  CLI::Option* ask =
      app.add_flag("--ask", options.ask, "Ask you about a request that no rule matches, in place of refusing it");
  add_optional(app, "--learn", "FILE", options.learn,
               "Allow every public host, and write a policy for what the command did")
      ->excludes(ask);
  add_optional(app, "--audit", "FILE", options.audit, "The audit log (default: a new file in the state directory)");
  add_repeated("--forward", "PORT", options.forward, "Let the command connect to this port on the host's localhost")
      ->check(CLI::Range(1, 65535).description(""));
  add_repeated("--publish", "PORT", options.publish,
               "Let the host connect to a server that the command runs on this port")
      ->check(CLI::Range(1, 65535).description(""));
  add_repeated("--env", "NAME", options.env, "Pass this variable even if it holds a secret");
  add_repeated("--hide", "PATH", options.hide, "Hide this file or directory");
  add_repeated("--read-only", "PATH", options.read_only, "Show this path, read-only");
  add_repeated("--writable", "PATH", options.writable,
               "Let the command change this path, or lend this socket or device");
  app.add_flag("--all-files", options.all_files, "Give the command all your files, except the policy's secrets");
  app.prefix_command()->footer("The command follows the options: penstock run [OPTIONS] -- CMD [ARGUMENT]...");
}

void define_allow(CLI::App& app, Options& options) {
  AllowOptions& wanted = options.allow;
  CLI::Option* run =
      add_optional(app, "--run", "ID", options.live_run, "As `penstock runs` lists it (default: the only live run)");
  add_optional(app, "--grant", "ID", wanted.grant, "This grant of the policy's `serve`")->excludes(run);
  add_optional(app, "--tool", "NAME", options.tool, "This tool; with no live run, all its clients in `serve`");
  CLI::Option* ttl = add_optional(app, "--for", "DURATION", wanted.ttl, "How long it lasts, such as 10m");
  app.add_flag("--save", wanted.save, "Also add it to the policy's file, or make one")->excludes(ttl);
  app.add_option("RULE", wanted.words, "Such as 'GET example.com' or 'preset: pypi'")->required();
}

void define_console(CLI::App& app, ConsoleOptions& options) {
  app.add_option("--port", options.port, "On 127.0.0.1 (default: any that is free)")->type_name("PORT");
  app.add_option("LOG", options.logs, "Logs to open, in place of your runs and the policy's `serve`");
}

void define_runs(CLI::App& parent, Options& options, Command& chosen) {
  parent.require_subcommand(0, 1)->callback([&chosen] { chosen = chosen != nullptr ? chosen : runs_list; });
  parent.add_flag("--all", options.all, "List every run that is kept; with `clean`, remove recent logs too");
  parent.add_subcommand("clean", "Remove the layers that no run is using, and logs older than a week")
      ->fallthrough()
      ->footer("It also takes --all and --json.")
      ->callback([&chosen] { chosen = runs_clean; });
  CLI::App& reloading = *parent.add_subcommand("reload", "Have a live run load its policy again")->fallthrough();
  reloading.callback([&chosen] { chosen = runs_reload; })->footer("It also takes --json.");
  add_optional(reloading, "--run", "ID", options.live_run, "As `penstock runs` lists it (default: the only live run)");
}

void define_init(CLI::App& app, Options& options) {
  app.add_option("--preset", options.presets, "Allow this preset (default: the package registries)")
      ->type_name("NAME")
      ->allow_extra_args(false);
  add_optional(app, "FILE", "TEXT", options.policy, "Default: where the policy is looked for first; - is stdout");
  app.get_option("FILE")->excludes("--policy");
}

/// Where the arguments that CLI11 may see end. It would take the command's own for ours, and rewrite some.
char** end_of_options(char** begin, char** end) {
  return std::find(std::find(begin, end, std::string_view("run")), end, std::string_view("--"));
}

/// `rest` is empty or starts with "--", which is the command's own if the command began before it.
std::vector<std::string> command_of(const CLI::App& running, std::span<char*> rest) {
  std::vector<std::string> command = running.remaining();
  if (!command.empty() && command.front().starts_with('-')) throw CLI::ExtrasError({command.front()});
  if (command.empty() && !rest.empty()) rest = rest.subspan(1);
  command.insert(command.end(), rest.begin(), rest.end());
  if (command.empty()) throw CLI::RequiredError("a command after --");
  return command;
}

/// Parsing sets `chosen` and fills in `options`.
void define_commands(CLI::App& app, Options& options, Command& chosen) {
  const auto add_policy = [&](CLI::App& to) {
    add_optional(to, "--policy", "FILE", options.policy,
                 "The policy (default: $PENSTOCK_POLICY, the user's, the system's, the built-in one)");
    // The loader reads the variable, and a process that takes over inherits it.
    to.add_option_function<std::string>(
          "--replica", [](const std::string& name) { ::setenv("PENSTOCK_REPLICA", name.c_str(), 1); },
          "The replica to be, or to talk to (default: $PENSTOCK_REPLICA)")
        ->type_name("NAME");
  };
  const auto add_tool = [&](CLI::App& to) {
    add_optional(to, "--tool", "NAME", options.tool, "The tool (default: the one named `default`, or the only one)");
  };
  const auto add_command = [&](const std::string& name, Command command, const std::string& help) -> CLI::App& {
    CLI::App& added = *app.add_subcommand(name, help)->group("Commands");
    added.callback([&chosen, command] { chosen = command; });
    add_policy(added);
    return added;
  };
  const auto add_report = [&](const std::string& name, Command command, const std::string& help) -> CLI::App& {
    CLI::App& added = add_command(name, command, help);
    added.add_flag("--json", options.json, "Print JSON");
    return added;
  };

  add_policy(app);
  CLI::App& running = add_command("run", run, "Run a command with the proxy as its only network path");
  add_tool(running);
  define_run(running, options.run);
  define_runs(add_report("runs", nullptr, "List live and recent runs, or remove what they left"), options, chosen);
  define_allow(add_report("allow", allow, "Add an allow rule to a live run, or to `serve`"), options);
  define_console(add_command("console", serve_console, "Serve a web page on which to watch and answer sandboxes"),
                 options.console);
  add_command("serve", serve, "Run the proxy")
      .add_flag("--take-over", options.take_over, "Replace the process that serves this policy, dropping nothing");
  define_init(add_command("init", init, "Write a commented starter policy; never overwrites"), options);
  add_report("check", check, "Validate the policy, warn of risky or dead rules, and run its tests");
  CLI::App& comparing = add_report("diff", diff, "Say what a new policy allows or denies that an old one did not");
  comparing.add_option("OLD", options.old_policy, "The policy as it was")->required();
  comparing.add_option("NEW", options.new_policy, "The policy as it is to be")->required();
  CLI::App& explaining = add_report("explain", explain, "Say what the policy decides for a request, offline");
  add_tool(explaining);
  add_optional(explaining, "--at", "TIME", options.at, "For rules with `when`, such as 2026-01-05T10:00:00+01:00");
  explaining.add_option("METHOD", options.method, "Such as GET, or CONNECT for a HOST:PORT")->required();
  explaining.add_option("URL", options.url, "Such as https://example.com/path")->required();
  add_report("scan", scan, "Copy a file with its secrets masked, and list them on stderr")
      .add_option("FILE", options.file, "Default: stdin");
  add_tool(add_report("env", env, "Print the variables that a sandbox needs"));
  CLI::App& certifying = add_report("ca", ca, "Print the CA certificate that a sandbox must trust");
  CLI::Option* bundle = add_optional(certifying, "--bundle", "FILE", options.bundle,
                                     "Also write the system's roots and the certificate to this file");
  add_optional(certifying, "--create", "DIR", options.new_ca, "Make a new CA in this directory, to rotate to")
      ->excludes(bundle);
  add_report("presets", presets, "List the built-in rule sets, or show one")
      .add_option_function<std::string>(
          "NAME", [&options](const std::string& name) { options.presets = {name}; }, "Such as pypi");
  define_audit(add_report("audit", nullptr, "Read, add up, verify or learn from audit logs"), options, chosen);
  define_grant(add_report("grant", nullptr, "Manage short-lived passes for one task"), options, chosen);
  define_approvals(add_report("approvals", nullptr, "Decide requests that wait for a person"), options, chosen);
  add_report("doctor", doctor, "Check what `run` and `serve` need on this machine, and say how to fix it")
      .add_option("COMMAND", options.run.command, "Check only what this command needs")
      ->check(CLI::IsMember({"run", "serve"}));
  add_report("jwks", jwks, "Print the public keys of the policy's jwt sources");
  define_firewall(add_report("firewall", nullptr, "Make the proxy a sandbox's only network path"), options, chosen);
}

/// CLI11's words, unless the mistake is a common one, and where to find the help of the command that was meant.
std::string describe_misuse(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App* command = &app;
  std::string typed = "penstock";
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
    typed += ' ' + command->get_name();
  }
  const std::vector<std::string> extras = app.remaining(true);
  const std::string word = extras.empty() || extras.front().starts_with('-') ? "" : extras.front();
  std::string choices;
  for (const CLI::App* each : command->get_subcommands([](const CLI::App*) { return true; }))
    choices += (choices.empty() ? "" : ", ") + each->get_name();

  std::string cause = error.what();
  if (!choices.empty() && !word.empty()) {
    cause = "unknown command '" + word + "'; use one of: " + choices;
  } else if (command->get_require_subcommand_min() > 0 && error.get_name() == "RequiredError") {
    cause = "`" + typed + "` needs one of: " + choices;
  } else if (word.ends_with(".yaml") || word.ends_with(".yml")) {
    cause = "to name a policy, write --policy " + word;
  }
  return cause + "; see `" + typed + " --help`";
}

Exit dispatch(int argc, char** argv) {
  CLI::App app("An egress proxy for AI-agent sandboxes.", "penstock");
  app.set_version_flag("--version", "penstock " PENSTOCK_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  Options options;
  Command chosen = nullptr;
  define_commands(app, options, chosen);
  app.footer(
      "A tool is a named kind of client, such as a coding agent, to which the policy gives rules.\n"
      "To start, try `penstock run -- claude`. `penstock COMMAND --help` lists a command's options.\n\n"
      "Exit codes: 0 yes; 1 no (denied, failed, widened, secret found); 2 bad usage or bad policy.");

  // For the shells' completions and for installing, so not in the help.
  if (const std::string_view first = argc > 1 ? argv[1] : ""; first == "__complete" || first == "__manual") {
    std::cout << (first == "__manual" ? manual_entries(app) : completions(app, {argv + 2, argv + argc}));
    return Exit::yes;
  }

  try {
    char** const rest = end_of_options(argv, argv + argc);
    app.parse(static_cast<int>(rest - argv), argv);
    if (chosen == run) options.run.command = command_of(*app.get_subcommand("run"), {rest, argv + argc});
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Exit::yes;
  } catch (const CLI::ParseError& error) {
    const Exit exit = fail(describe_misuse(app, error));
    return app.got_subcommand("run") ? Exit::cannot_run : exit;
  }
  if (chosen != nullptr) return chosen(options);
  std::cerr << app.help();
  return Exit::unusable;
}

}  // namespace
}  // namespace penstock::cli

int main(int argc, char** argv) {
  using namespace penstock::cli;
  // Freeing all of OpenSSL at exit would only slow each `run`.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  penstock::sandbox::note_inherited_signals();
  try {
    return static_cast<int>(flush_output(dispatch(argc, argv)));
  } catch (const std::exception& error) {
    return static_cast<int>(fail(error.what()));
  }
}
