#include "proxy/redis/client.hpp"

#include <fmt/format.h>

#include "proxy/net/handover.hpp"

namespace penstock::redis {
namespace {

constexpr Duration idle_timeout = std::chrono::hours(24);

}  // namespace

Error unavailable() {
  return {Reason::store_unavailable, "the store that holds limits and grants is unavailable; try again shortly", 0, 1};
}

Status Client::start(const Clock& clock, const Connect& connect) {
  auto started = net::LoopThread<upstream::Connector>::start(clock, connect);
  if (!started) return started.error();
  thread_ = std::move(*started);
  spawn([this] { return maintain(); });
  return {};
}

void Client::stop() {
  if (!thread_ || std::exchange(stopped_, true)) return;
  static const Script nothing("return {}");
  // Twice, because a call whose script the store did not know is sent again, behind the first.
  for (int round = 0; round < 2; ++round) {
    const auto answered = std::make_shared<std::promise<void>>();
    const std::future<void> done = answered->get_future();
    send({&nothing}, [answered](const Result<Answer>& /*answer*/) { answered->set_value(); });
    if (done.wait_for(reply_timeout) == std::future_status::timeout) break;
  }
  thread_->halt();
}

void Client::send(Call call, Receiver receiver) {
  spawn([this, pending = Pending{std::move(call), std::move(receiver)}]() mutable {
    return enqueue(std::move(pending));
  });
}

net::Task<Result<Answer>> Client::ask(Call call, Receiver unwanted) {
  net::Handover<Result<Answer>> handover(std::move(unwanted));
  send(std::move(call), handover.sender());
  co_return co_await handover.value();
}

net::Task<> Client::enqueue(Pending pending) {
  if (down_ || unsent_.size() + unanswered_.size() >= max_pending) {
    if (pending.receiver) pending.receiver(unavailable());
    co_return;
  }
  unsent_.push_back(std::move(pending));
  queued_.notify();
}

net::Task<> Client::maintain() {
  for (;;) {
    std::optional<Result<Connection>> opened =
        co_await net::within(connect_timeout, Connection::open(thread_->local(), settings_, password_));
    std::string why = "connecting took too long";
    if (opened && *opened) {
      if (std::exchange(down_, false)) tell_operator("is available again");
      const Instant since = net::Loop::current().now();
      connected_ = true;
      const Status ended = co_await converse(**opened);
      connected_ = false;
      fail_all(unanswered_);
      const bool stalled = !ended && ended.error().reason == Reason::upstream_timeout;
      // A connection that has served for a while may just have been closed. Calls wait for one try at another.
      if (!stalled && net::Loop::current().now() - since > reply_timeout) continue;
      if (!ended) why = ended.error().message;
    } else if (opened) {
      why = opened->error().message;
    }
    opened.reset();
    down_ = true;
    fail_all(unsent_);
    tell_operator("is unavailable, so limited requests and grants get 503: " + why);
    co_await net::sleep_for(retry_interval);
  }
}

net::Task<Status> Client::converse(Connection& connection) {
  net::Deadline deadline(idle_timeout);
  net::Task<Status> writing = write_calls(connection, deadline);
  net::Task<Status> reading = read_replies(connection, deadline);
  net::Task<> expiry = deadline.expired();
  co_await net::first_of(writing, reading, expiry);
  if (reading.done()) co_return reading.result();
  if (writing.done()) co_return writing.result();
  if (unanswered_.empty()) co_return Status();
  co_return Error{Reason::upstream_timeout, "it has stopped answering"};
}

net::Task<Status> Client::write_calls(Connection& connection, net::Deadline& deadline) {
  for (;;) {
    while (unsent_.empty()) co_await queued_.wait();
    co_await net::Loop::current().yield();  // So that the calls of one turn share a write.
    if (unanswered_.empty()) deadline.reset(reply_timeout);
    for (; !unsent_.empty(); unsent_.pop_front()) {
      connection.write(unsent_.front().call, unsent_.front().whole);
      unanswered_.push_back(std::move(unsent_.front()));
    }
    if (Status flushed = co_await connection.flush(); !flushed) co_return flushed;
  }
}

net::Task<Status> Client::read_replies(Connection& connection, net::Deadline& deadline) {
  for (;;) {
    Result<Reply> reply = co_await connection.read();
    if (!reply) co_return reply.error();
    if (unanswered_.empty()) co_return Error{Reason::store_unavailable, "it sent a reply to nothing"};
    const std::optional<std::string>& error = reply->error;
    // After a failover, the name may lead to the new primary.
    if (error && error->find("READONLY") != std::string::npos) co_return Error{Reason::store_unavailable, *error};

    Pending pending = std::move(unanswered_.front());
    unanswered_.pop_front();
    deadline.reset(unanswered_.empty() ? idle_timeout : reply_timeout);
    if (error && error->starts_with("NOSCRIPT") && !pending.whole) {
      pending.whole = true;
      unsent_.push_back(std::move(pending));
      queued_.notify();
      continue;
    }
    if (error) tell_operator("refused a script: " + *error);
    if (pending.receiver) pending.receiver(error ? Result<Answer>(unavailable()) : std::move(reply->answer));
  }
}

void Client::tell_operator(const std::string& news) {
  if (news == last_news_) return;
  last_news_ = news;
  report_(fmt::format("the store at {} {}", settings_.authority.to_string(), news));
}

void Client::fail_all(std::deque<Pending>& calls) {
  for (; !calls.empty(); calls.pop_front()) {
    if (calls.front().receiver) calls.front().receiver(unavailable());
  }
}

}  // namespace penstock::redis
