#include "proxy/cli/run/run_supervisor.hpp"

#include <future>

#include "policy/base/text.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/net/deadline.hpp"

namespace penstock::cli {

Result<const server::Server*> RunSupervisor::start(policy::Policy policy, certs::CertificateAuthority authority,
                                                   server::Options options) {
  auto thread = net::LoopThread<bool>::start(system_clock(), [] { return true; });
  if (!thread) return thread.error();
  thread_ = std::move(*thread);
  // The admin API may post work as soon as it listens, which must wait for the rest of the start.
  std::promise<void> ready;
  post([started = ready.get_future().share()] { started.wait(); });
  options.supervisor = this;
  auto server = server::Server::start(std::move(policy), std::move(authority), system_clock(), std::move(options));
  if (server) server_ = std::move(*server);
  ready.set_value();
  if (!server_) return server.error();
  thread_->spawn([this] { return watch(); });
  return server_.get();
}

void RunSupervisor::stop() {
  if (thread_) thread_->halt();
  server_.reset();
}

Status RunSupervisor::apply(Result<policy::Policy> loaded) {
  Status reloaded = server_->reload(std::move(loaded));
  // Said at once, even over the command's screen: its user believes that the edit is in force.
  if (!reloaded) warn("reload refused, and the old policy stays: " + printable(reloaded.error().message));
  return reloaded;
}

net::Task<> RunSupervisor::watch() {
  for (;;) {
    co_await net::sleep_for(server::PolicyFile::check_interval);
    if (rules_.has_changed()) {
      Result<policy::Policy> loaded = rules_.load_again();
      // Asked afterwards, so that the answer is about what was read.
      if (rules_.is_suspect()) {
        loaded = Error{Reason::bad_configuration,
                       "the policy's file was replaced in a directory where the command can write, so the command may "
                       "have changed it; read it, and then run `penstock runs reload`"};
      }
      static_cast<void>(apply(std::move(loaded)));
    }
    server_->tidy();
  }
}

}  // namespace penstock::cli
