#pragma once

#include <memory>

#include "proxy/cli/run/run_rules.hpp"
#include "proxy/net/loop_thread.hpp"
#include "proxy/server/server.hpp"

namespace penstock::cli {

/// Reloads a run's policy and adds rules to it, on a thread of its own, since the main one waits for the command.
class RunSupervisor final : public server::Supervisor {
 public:
  explicit RunSupervisor(RunRules& rules) : rules_(rules) {}

  /// Starts the proxy, and looks after it until `stop`. Call it once the sandbox has been made.
  Result<const server::Server*> start(policy::Policy policy, certs::CertificateAuthority authority,
                                      server::Options options);
  void stop();
  ~RunSupervisor() override { stop(); }

  void post(std::function<void()> work) override { thread_->post(std::move(work)); }
  Status reload() override { return apply(rules_.load_again()); }
  Result<std::string> save_rule(std::string_view tool, const std::string& rule) override {
    return rules_.save_rule(tool, rule);
  }

 private:
  Status apply(Result<policy::Policy> loaded);
  net::Task<> watch();

  RunRules& rules_;
  std::unique_ptr<net::LoopThread<bool>> thread_;
  std::unique_ptr<server::Server> server_;
};

}  // namespace penstock::cli
