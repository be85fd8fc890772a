#include "proxy/server/serve.hpp"

#include <array>
#include <csignal>

#include <fmt/format.h>

#include "proxy/credentials/store.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/net/os_signals.hpp"
#include "proxy/server/server.hpp"
#include "proxy/server/settings/ca_source.hpp"

namespace penstock::server {
namespace {

using namespace std::chrono_literals;
using credentials::report_on_stderr;

constexpr Duration drain_check_interval = 10ms;
// Kubernetes kills after 30 s, and stopping may take five more: three for issuers and two for the log.
constexpr std::chrono::seconds drain_limit = 25s;
constexpr std::array signals{SIGTERM, SIGINT, SIGHUP};

void announce(const Server& server) {
  for (const std::string& warning : server.warnings()) report_on_stderr("warning: " + warning);
  for (const Server::Bound& listener : server.listeners()) {
    report_on_stderr(fmt::format("listening on {} ({})", listener.endpoint.to_string(), name_of(listener.mode)));
  }
  if (const auto admin = server.admin_address()) report_on_stderr("admin API on " + *admin);
  if (const auto metrics = server.metrics_address()) report_on_stderr("metrics on " + metrics->to_string());
  report_on_stderr("ready");
}

/// The main thread's work while the proxy serves: signals, reloads and the drain. A reload may block, so it is done
/// here.
class MainThread final : public Supervisor {
 public:
  MainThread(net::Loop& loop, PolicyFile& file) : loop_(loop), file_(file) {}

  /// Until it is told to stop, or has drained. A policy that is tightened holds during a drain too.
  net::Task<> run(Server& server) {
    server_ = &server;
    const net::Task<> watching = watch_file();
    while (!must_stop_ && !drain_ends_) co_await changed_.wait();
    while (!must_stop_ && !server_->is_drained()) {
      if (system_clock().now() >= *drain_ends_)
        co_return report_on_stderr("the drain is over; cutting what still runs");
      co_await net::sleep_for(drain_check_interval);
    }
  }

  void post(std::function<void()> work) override { loop_.post(std::move(work)); }
  Result<std::string> save_rule(std::string_view tool, const std::string& rule) override {
    return file_.save_rule(tool, rule);
  }
  /// Call it once no other thread can be started with the signals unblocked.
  void listen() {
    listening_.emplace(net::receive_signals(signals, [this](int signal) { on_signal(signal); }));
  }

  Status reload() override {
    // A reload may start a thread, which a signal must not interrupt.
    net::set_blocked(signals, true);
    Status reloaded = server_->reload(file_.load());
    net::set_blocked(signals, false);
    return reloaded;
  }

 private:
  void on_signal(int signal) {
    if (must_stop_) return;
    if (signal == SIGHUP) return static_cast<void>(reload());
    changed_.notify();
    must_stop_ = signal == SIGINT || drain_ends_.has_value();
    if (must_stop_) return;
    server_->drain();
    drain_ends_ = system_clock().now() + drain_limit;
    report_on_stderr(fmt::format("draining for up to {} s; a second signal stops at once", drain_limit.count()));
  }

  net::Task<> watch_file() {
    for (;;) {
      if (file_.has_settled_change()) static_cast<void>(reload());
      server_->tidy();
      co_await net::sleep_for(PolicyFile::check_interval);
    }
  }

  net::Loop& loop_;
  PolicyFile& file_;
  Server* server_ = nullptr;
  std::optional<Instant> drain_ends_;
  bool must_stop_ = false;
  net::Signal changed_;
  std::optional<net::Task<>> listening_;
};

}  // namespace

Status serve(policy::Policy policy, PolicyFile& file, std::function<Status()> confine) {
  net::set_blocked(signals, true);
  // A log that cannot be written must be an error that the proxy outlives.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  Result<certs::CertificateAuthority> authority = open_ca(policy);
  if (!authority) return authority.error();
  if (!authority->warning().empty()) report_on_stderr("warning: " + authority->warning());

  net::Loop loop(system_clock());
  loop.enter();
  MainThread supervisor(loop, file);
  const Result<std::unique_ptr<Server>> server =
      Server::start(std::move(policy), std::move(*authority), system_clock(),
                    {.keeps_counts = true,
                     .supervisor = &supervisor,
                     .reopen_ca = reopen_ca,
                     .on_policy = [&file](const policy::Policy& in_force) { file.note_in_force(in_force); },
                     .confine = std::move(confine)});
  if (!server) return server.error();
  supervisor.listen();
  const net::Task<> supervising = supervisor.run(**server);
  announce(**server);
  while (!supervising.done()) loop.run_once(true);
  net::set_blocked(signals, true);
  return {};
}

}  // namespace penstock::server
