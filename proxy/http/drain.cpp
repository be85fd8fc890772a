#include "proxy/http/drain.hpp"

#include "proxy/net/until.hpp"

namespace penstock::http {
namespace {

thread_local bool has_begun = false;
thread_local Duration grace_time = drain_grace;
thread_local net::Signal begun;

}  // namespace

void begin_drain() {
  has_begun = true;
  begun.notify();
}

void begin_slow_drain() {
  grace_time = slow_drain_grace;
  begin_drain();
}

bool is_draining() { return has_begun; }

net::Task<> draining() {
  while (!has_begun) co_await begun.wait();
}

net::Task<std::optional<net::Input>> await_client(net::Stream& stream, net::Deadline& deadline) {
  net::Task<net::Input> filling = stream.fill();
  if (filling.done()) co_return filling.result();
  net::Task<> expiry = deadline.expired();
  if (!has_begun) co_await net::until(begun, filling, expiry);
  if (!filling.done() && !expiry.done()) {
    net::Task<> grace = net::sleep_for(grace_time);
    co_await net::first_of(filling, grace);
  }
  if (!filling.done()) co_return std::nullopt;
  co_return filling.result();
}

net::Task<std::optional<net::Input>> await_client(net::Stream& stream, Duration limit) {
  net::Deadline deadline(limit);
  net::Task<std::optional<net::Input>> waiting = await_client(stream, deadline);
  co_return co_await waiting;
}

}  // namespace penstock::http
