#include "proxy/ingress/requests.hpp"

#include "proxy/http/git_push.hpp"
#include "proxy/ingress/pushers.hpp"
#include "proxy/pipeline/admission.hpp"
#include "proxy/pipeline/pipeline.hpp"

namespace penstock::ingress {

net::Task<> Requests::handle(http::RequestHead& request, http::ClientSide& client) {
  if (opening_) std::exchange(opening_, nullptr)->dismiss();
  if (http::opens_git_push_over_http_2(request)) note_push(arrival_);
  return pipeline::run_exchange(services_, arrival_, request, client);
}

net::Task<> Requests::reject(Error error, http::ClientSide& client) {
  if (opening_) std::exchange(opening_, nullptr)->dismiss();
  pipeline::Journal journal(services_, arrival_.client, audit::Event::request);
  if (arrival_.route) {
    journal.note_route(*arrival_.route);
    pipeline::identify(services_, arrival_.client, journal);
  }
  const http::RequestHead unread;
  co_await pipeline::refuse(services_, std::move(error), unread, client, journal);
}

}  // namespace penstock::ingress
