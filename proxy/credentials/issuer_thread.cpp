#include "proxy/credentials/issuer_thread.hpp"

namespace penstock::credentials {

Result<std::unique_ptr<IssuerThread>> IssuerThread::start(const Clock& clock,
                                                          const std::function<Result<upstream::Connector>()>& connect) {
  std::unique_ptr<IssuerThread> issuer(new IssuerThread(clock));
  std::promise<Status> started;
  std::future<Status> outcome = started.get_future();
  issuer->thread_ = std::thread(&IssuerThread::run, issuer.get(), connect, std::move(started));
  if (const Status status = outcome.get(); !status) return status.error();
  return issuer;
}

void IssuerThread::halt() {
  loop_.stop();
  if (thread_.joinable()) thread_.join();
}

void IssuerThread::run(const std::function<Result<upstream::Connector>()>& connect, std::promise<Status> started) {
  loop_.enter();
  Result<upstream::Connector> connector = connect();
  if (!connector) return started.set_value(connector.error());
  net::TaskGroup tasks;
  connector_ = &*connector;
  tasks_ = &tasks;
  started.set_value({});
  loop_.run();
}

void IssuerThread::spawn(std::function<net::Task<>()> start_task) {
  loop_.post([this, start_task = std::move(start_task)] { tasks_->add(start_task()); });
}

}  // namespace penstock::credentials
