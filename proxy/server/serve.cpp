#include "proxy/server/serve.hpp"

#include <csignal>

#include <fmt/core.h>

#include "proxy/credentials/store.hpp"
#include "proxy/server/ca_source.hpp"
#include "proxy/server/server.hpp"

namespace penstock::server {
namespace {

using credentials::report_on_stderr;

/// Threads inherit the mask, so these signals only ever reach `sigwait`.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A log that cannot be written must be an error that the proxy outlives.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return signals;
}

}  // namespace

Status serve(policy::Policy policy) {
  const sigset_t signals = block_signals();
  Result<certs::CertificateAuthority> authority = open_ca(policy);
  if (!authority) return authority.error();
  if (!authority->warning().empty()) report_on_stderr("warning: " + authority->warning());
  const Result<std::unique_ptr<Server>> server =
      Server::start(std::move(policy), std::move(*authority), system_clock());
  if (!server) return server.error();

  for (const std::string& warning : (*server)->warnings()) report_on_stderr("warning: " + warning);
  for (const Server::Bound& listener : (*server)->listeners()) {
    report_on_stderr(fmt::format("listening on {} ({})", listener.endpoint.to_string(), name_of(listener.mode)));
  }
  if (const auto admin = (*server)->admin_address()) report_on_stderr("admin API on " + *admin);
  report_on_stderr("ready");
  for (int signal = 0; ::sigwait(&signals, &signal) == 0 && signal == SIGHUP;) {
    report_on_stderr("SIGHUP is ignored: restart the proxy to apply a changed policy");
  }
  return {};
}

}  // namespace penstock::server
