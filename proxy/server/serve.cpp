#include "proxy/server/serve.hpp"

#include <array>
#include <chrono>
#include <csignal>
#include <utility>

#include <fmt/format.h>

#include "proxy/credentials/store.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/net/os_signals.hpp"
#include "proxy/server/handover/upgrades.hpp"
#include "proxy/server/server.hpp"
#include "proxy/server/settings/ca_source.hpp"

namespace penstock::server {
namespace {

using namespace std::chrono_literals;
using credentials::report_on_stderr;

constexpr Duration drain_check_interval = 10ms;
constexpr std::array signals{SIGTERM, SIGINT, SIGHUP, SIGUSR2};

void announce(const Server& server) {
  for (const std::string& warning : server.warnings()) report_on_stderr("warning: " + warning);
  for (const Server::Bound& listener : server.listeners()) {
    report_on_stderr(fmt::format("listening on {} ({})", listener.endpoint.to_string(), name_of(listener.mode)));
  }
  if (const auto admin = server.admin_address()) report_on_stderr("admin API on " + *admin);
  if (const auto metrics = server.metrics_address()) report_on_stderr("metrics on " + metrics->to_string());
  report_on_stderr("ready");
}

/// The main thread's work while the proxy serves: signals, reloads, upgrades and the drain. A reload may block, so it
/// is done here.
class MainThread final : public Supervisor {
 public:
  MainThread(net::Loop& loop, PolicyFile& file, handover::Upgrades& upgrades)
      : loop_(loop), file_(file), upgrades_(upgrades) {}

  net::Task<Status> begin(Server& server) {
    server_ = &server;
    return upgrades_.begin(server, [this] { time_drain(""); });
  }

  /// Until it is told to stop, or has drained. A policy that is tightened holds during a drain too.
  net::Task<> run() {
    const net::Task<> watching = watch_file();
    while (!must_stop_ && !drain_ends_) co_await changed_.wait();
    while (!must_stop_) {
      const bool is_drained = server_->is_drained();
      co_await loop_.yield();  // The last change to a grant may have yet to be passed on.
      if (is_drained && upgrades_.is_settled()) co_return;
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
    if (signal == SIGUSR2) return upgrades_.upgrade();
    changed_.notify();
    upgrades_.close();
    must_stop_ = signal == SIGINT || std::exchange(was_terminated_, true);
    if (must_stop_ || drain_ends_) return;
    server_->drain();
    time_drain("; a second signal stops at once");
  }

  void time_drain(std::string_view remark) {
    const Duration limit = server_->drain_timeout();
    drain_ends_ = system_clock().now() + limit;
    changed_.notify();
    report_on_stderr(fmt::format("draining for up to {:g} s{}", std::chrono::duration<double>(limit).count(), remark));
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
  handover::Upgrades& upgrades_;
  Server* server_ = nullptr;
  std::optional<Instant> drain_ends_;
  bool was_terminated_ = false;
  bool must_stop_ = false;
  net::Signal changed_;
  std::optional<net::Task<>> listening_;
};

Status finish(net::Loop& loop, net::Task<Status> task) {
  while (!task.done()) loop.run_once(true);
  return task.result();
}

}  // namespace

Status serve(policy::Policy policy, PolicyFile& file, bool takes_over, std::function<Status()> confine) {
  net::set_blocked(signals, true);
  // A log that cannot be written must be an error that the proxy outlives.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  if (Status fit = check_also_trusted(policy); !fit) return fit;
  Result<certs::CertificateAuthority> authority = open_ca(policy);
  if (!authority) return authority.error();
  if (!authority->warning().empty()) report_on_stderr("warning: " + authority->warning());

  net::Loop loop(system_clock());
  loop.enter();
  handover::Upgrades upgrades(loop, policy);
  if (Status inherited = takes_over ? finish(loop, upgrades.inherit()) : Status(); !inherited) return inherited;
  MainThread supervisor(loop, file, upgrades);
  const Result<std::unique_ptr<Server>> server =
      Server::start(std::move(policy), std::move(*authority), system_clock(),
                    {.keeps_counts = true,
                     .supervisor = &supervisor,
                     .reopen_ca = reopen_ca,
                     .on_policy = [&file](const policy::Policy& in_force) { file.note_in_force(in_force); },
                     .confine = std::move(confine),
                     .inheritance = upgrades.inheritance(),
                     .relay = &upgrades.relay()});
  if (!server) return server.error();
  if (Status begun = finish(loop, supervisor.begin(**server)); !begun) return begun;
  supervisor.listen();
  const net::Task<> supervising = supervisor.run();
  announce(**server);
  while (!supervising.done()) loop.run_once(true);
  net::set_blocked(signals, true);
  return {};
}

}  // namespace penstock::server
