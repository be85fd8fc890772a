#include <exception>
#include <iostream>

#include <CLI/CLI.hpp>

#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {
namespace {

using Command = Exit (*)(const Options&);

void add_optional(CLI::App& app, const std::string& flag, const std::string& value_name,
                  std::optional<std::string>& target, const std::string& help) {
  app.add_option_function<std::string>(
         flag, [&target](const std::string& value) { target = value; }, help)
      ->type_name(value_name);
}

/// Parsing sets `chosen` and fills in `options`.
void define_commands(CLI::App& app, Options& options, Command& chosen) {
  const auto add_policy = [&](CLI::App& to) {
    add_optional(to, "--policy", "FILE", options.policy,
                 "The policy (default: $PENSTOCK_POLICY, the user's, the system's, the built-in one)");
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
  add_command("serve", serve, "Run the proxy");
  add_report("check", check, "Validate the policy, warn of risky or dead rules, and run its tests");
  CLI::App& explaining = add_report("explain", explain, "Say what the policy decides for a request, offline");
  add_tool(explaining);
  explaining.add_option("METHOD", options.method, "Such as GET")->required();
  explaining.add_option("URL", options.url, "Such as https://example.com/path")->required();
  add_tool(add_report("env", env, "Print the variables that a sandbox needs"));
  add_report("ca", ca, "Print the CA certificate that a sandbox must trust");
}

Exit run(int argc, char** argv) {
  CLI::App app("An egress proxy for AI-agent sandboxes.", "penstock");
  app.set_version_flag("--version", "penstock " PENSTOCK_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  Options options;
  Command chosen = nullptr;
  define_commands(app, options, chosen);
  app.footer("Exit codes: 0 yes; 1 no (denied, or a test failed); 2 bad usage or bad policy.");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Exit::yes;
  } catch (const CLI::ParseError& error) {
    const auto commands = app.get_subcommands();
    const std::string command = commands.empty() ? "" : commands.front()->get_name() + ' ';
    return fail(error.what() + ("; see `penstock " + command + "--help`"));
  }
  if (chosen != nullptr) return chosen(options);
  std::cerr << app.help();
  return Exit::unusable;
}

}  // namespace
}  // namespace penstock::cli

int main(int argc, char** argv) {
  using namespace penstock::cli;
  try {
    return static_cast<int>(flush_output(run(argc, argv)));
  } catch (const std::exception& error) {
    return static_cast<int>(fail(error.what()));
  }
}
