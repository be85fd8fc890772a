#include "proxy/server/admin/reload_route.hpp"

#include "proxy/net/loop.hpp"

namespace penstock::server {
namespace {

struct Pending {
  std::optional<Status> outcome;
  net::Signal answered;
};

net::Task<Reply> reload(const ReloadRequester& request, const redaction::KnownSecrets& secrets) {
  const auto pending = std::make_shared<Pending>();
  request([&loop = net::Loop::current(), weak = std::weak_ptr(pending)](const Status& outcome) {
    loop.post([weak, outcome] {
      const auto waiting = weak.lock();
      if (!waiting) return;
      waiting->outcome = outcome;
      waiting->answered.notify();
    });
  });
  while (!pending->outcome) co_await pending->answered.wait();
  if (*pending->outcome) co_return Reply{200, "{\"reloaded\":true}\n"};
  co_return error_reply(400, "bad_configuration", pending->outcome->error().message, secrets);
}

}  // namespace

Route reload_route(const ReloadRequester& request, const redaction::KnownSecrets& secrets) {
  return {.method = "POST", .path = "/v1/reload", .answer_later = [request, &secrets](const Call& /*call*/) {
            return reload(request, secrets);
          }};
}

}  // namespace penstock::server
