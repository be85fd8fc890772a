#include <array>
#include <csignal>

#include <fmt/format.h>

#include "policy/load/load.hpp"
#include "proxy/audit/write/id.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/console/api.hpp"
#include "proxy/console/site.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/net/os_signals.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/os/console_port.hpp"

namespace penstock::cli {
namespace {

constexpr std::array stop_signals{SIGTERM, SIGINT};

Status add_fixed_sources(console::Sources& sources, const Options& options) {
  for (const std::string& path : options.console.logs) {
    if (Status added = sources.add_file(path); !added) return added;
  }
  if (!options.console.logs.empty() && !options.policy) return {};
  const Result<policy::Policy> policy = policy::load_chosen(options.policy);
  if (!policy && options.policy) return policy.error();
  if (!policy) {
    warn("showing only runs: " + policy.error().message);
  } else if (policy->server.admin) {
    sources.add_serve(*policy->server.admin);
  } else if (options.policy) {
    warn(fmt::format("showing no `serve`, since {} has no `server.admin`", policy->file));
  }
  return {};
}

}  // namespace

Exit serve_console(const Options& options) {
  std::signal(SIGPIPE, SIG_IGN);
  net::Loop loop(system_clock());
  loop.enter();
  console::Sources sources;
  if (const Status added = add_fixed_sources(sources, options); !added) return fail(added.error().message);
  net::TaskGroup tasks;
  if (options.console.logs.empty()) tasks.add(sources.find_runs());

  const Result<Descriptor> listener = net::listen_on({*IpAddress::parse("127.0.0.1"), options.console.port});
  if (!listener) return fail(listener.error().message);
  const std::uint16_t port = net::local_endpoint(listener->get()).port;
  const Descriptor mark = mark_console_port(port);
  if (!mark) return fail(fmt::format("cannot mark port {} as closed to sandboxes; try another with --port", port));

  const policy::RuleChooser chooser(policy::this_machine(), policy::RuleChooser::Presets::all);
  const redaction::KnownSecrets no_secrets;
  std::vector<server::Route> routes = console::api_routes({sources, chooser, no_secrets});
  std::ranges::move(console::page_routes(), std::back_inserter(routes));
  const audit::Id token = audit::Id::generate();
  server::Service service(std::move(routes), Secret(token.text()), no_secrets, console::front_for(port));
  const net::Task<> serving = service.serve(listener->get());
  const net::Task<> listening = net::receive_signals(stop_signals, [&loop](int /*signal*/) { loop.stop(); });

  // A browser sends no fragment, so the token reaches no log and no Referer.
  fmt::print("http://127.0.0.1:{}/#token={}\n", port, token.text());
  std::fflush(stdout);
  tell("open this address in a browser; whoever has it can open your sandboxes' network. Ctrl-C stops the console");
  loop.run();
  return Exit::yes;
}

}  // namespace penstock::cli
