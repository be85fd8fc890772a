#include "proxy/server/serve.hpp"

#include <csignal>
#include <mutex>

#include <fmt/core.h>
#include <unistd.h>

#include "proxy/credentials/store.hpp"
#include "proxy/server/ca_source.hpp"
#include "proxy/server/server.hpp"

namespace penstock::server {
namespace {

using namespace std::chrono_literals;
using credentials::report_on_stderr;

constexpr Duration file_check_interval = 200ms;
constexpr Duration drain_check_interval = 10ms;
// Kubernetes kills after 30 s, and stopping may take five more: three for issuers and two for the log.
constexpr std::chrono::seconds drain_limit = 25s;
constexpr int reload_asked = SIGUSR2;

/// Threads inherit the mask, so these signals only ever reach `next_signal`.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, reload_asked}) sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A log that cannot be written must be an error that the proxy outlives.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return signals;
}

/// Negative if none came. `patience` is under a second.
int next_signal(const sigset_t& signals, Duration patience) {
  const timespec limit{0, std::chrono::nanoseconds(patience).count()};
  return ::sigtimedwait(&signals, nullptr, &limit);
}

/// Callers of the admin API that wait for the main thread to reload.
class ReloadRequests {
 public:
  void add(ReloadAnswer answer) {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(answer));
    ::kill(::getpid(), reload_asked);
  }
  std::vector<ReloadAnswer> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(waiting_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<ReloadAnswer> waiting_;
};

void announce(const Server& server) {
  for (const std::string& warning : server.warnings()) report_on_stderr("warning: " + warning);
  for (const Server::Bound& listener : server.listeners()) {
    report_on_stderr(fmt::format("listening on {} ({})", listener.endpoint.to_string(), name_of(listener.mode)));
  }
  if (const auto admin = server.admin_address()) report_on_stderr("admin API on " + *admin);
  if (const auto metrics = server.metrics_address()) report_on_stderr("metrics on " + metrics->to_string());
  report_on_stderr("ready");
}

/// Until it is told to stop, or has drained. A policy that is tightened holds during a drain too.
void supervise(Server& server, PolicyFile& file, ReloadRequests& requests, const sigset_t& signals) {
  const Clock& clock = system_clock();
  std::optional<Instant> drain_ends;
  for (Instant next_look = clock.now(); !drain_ends || !server.is_drained();) {
    const int signal = next_signal(signals, drain_ends ? drain_check_interval : file_check_interval);
    if (signal == SIGINT || (signal == SIGTERM && drain_ends)) return;
    if (signal == SIGTERM) {
      server.drain();
      drain_ends = clock.now() + drain_limit;
      report_on_stderr(fmt::format("draining for up to {} s; a second signal stops at once", drain_limit.count()));
    }
    if (drain_ends && clock.now() >= *drain_ends) return report_on_stderr("the drain is over; cutting what still runs");

    const std::vector<ReloadAnswer> waiting = requests.take();
    bool wanted = signal == SIGHUP || !waiting.empty();
    if (!wanted && clock.now() >= next_look) {
      next_look = clock.now() + file_check_interval;
      wanted = file.has_settled_change();
    }
    if (wanted) {
      const Status reloaded = server.reload(file.load());
      for (const ReloadAnswer& answer : waiting) answer(reloaded);
    }
    server.tidy();
  }
}

}  // namespace

Status serve(policy::Policy policy, PolicyFile& file, std::function<Status()> confine) {
  const sigset_t signals = block_signals();
  Result<certs::CertificateAuthority> authority = open_ca(policy);
  if (!authority) return authority.error();
  if (!authority->warning().empty()) report_on_stderr("warning: " + authority->warning());
  ReloadRequests requests;
  Options options{.request_reload = [&requests](ReloadAnswer answer) { requests.add(std::move(answer)); },
                  .confine = std::move(confine)};
  const Result<std::unique_ptr<Server>> server =
      Server::start(std::move(policy), std::move(*authority), system_clock(), std::move(options));
  if (!server) return server.error();
  announce(**server);
  supervise(**server, file, requests, signals);
  return {};
}

}  // namespace penstock::server
