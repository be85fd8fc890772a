#include "proxy/admin/reload_route.hpp"

#include "policy/base/json.hpp"
#include "proxy/net/handover.hpp"

namespace penstock::server {
namespace {

net::Task<Reply> reload(const ReloadRequester& request, const redaction::KnownSecrets& secrets) {
  net::Handover<Status> answer;
  request(answer.sender());
  const Status outcome = co_await answer.value();
  if (outcome) co_return json_reply(200, {{"reloaded", true}});
  co_return error_reply(400, "bad_configuration", outcome.error().message, secrets);
}

}  // namespace

Route reload_route(const ReloadRequester& request, const redaction::KnownSecrets& secrets) {
  return {.method = "POST", .path = "/v1/reload", .answer_later = [request, &secrets](const Call& /*call*/) {
            return reload(request, secrets);
          }};
}

}  // namespace penstock::server
