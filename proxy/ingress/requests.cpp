#include "proxy/ingress/requests.hpp"

#include "proxy/http/git_push.hpp"
#include "proxy/ingress/git_pushes.hpp"
#include "proxy/pipeline/admit/identity.hpp"
#include "proxy/pipeline/exchange.hpp"

namespace penstock::ingress {
namespace {

/// Sets the flag for as long as the result is held.
Result<std::shared_ptr<const void>> hold(bool& flag) {
  flag = true;
  return std::shared_ptr<const void>(&flag, [](bool* held) { *held = false; });
}

}  // namespace

net::Task<> Requests::handle(http::RequestHead& request, http::ClientSide& client) {
  if (opening_) std::exchange(opening_, nullptr)->record.dismiss();
  if (http::opens_git_push_over_http_2(request)) note_push(arrival_);
  if (request.version == http::Version::http_2 && context_.admit_stream) return handle_stream(request, client);
  return pipeline::run_exchange(context_.services, arrival_, request, client);
}

net::Task<> Requests::handle_stream(http::RequestHead& request, http::ClientSide& client) {
  const Result<std::shared_ptr<const void>> place =
      seat_is_taken_ ? context_.admit_stream(arrival_.client.endpoint.address) : hold(seat_is_taken_);
  net::Task<> handling = place ? pipeline::run_exchange(context_.services, arrival_, request, client)
                               : turn_away(place.error(), request, client);
  co_await handling;
}

net::Task<> Requests::turn_away(Error error, http::RequestHead& request, http::ClientSide& client) {
  pipeline::Arrival refused = arrival_;
  refused.client.turned_away = std::move(error);
  co_await pipeline::run_exchange(context_.services, refused, request, client);
}

net::Task<> Requests::reject(Error error, http::ClientSide& client) {
  if (opening_) std::exchange(opening_, nullptr)->record.dismiss();
  pipeline::RequestContext exchange(context_.services, arrival_.client, audit::Event::request);
  if (arrival_.route) {
    exchange.record.note_route(*arrival_.route);
    pipeline::identify(exchange);
  }
  const http::RequestHead unread;
  co_await pipeline::refuse(exchange, std::move(error), unread, client);
}

}  // namespace penstock::ingress
