#include "proxy/tls/session_cache.hpp"

#include <algorithm>

#include <openssl/ssl.h>

namespace penstock::net {

struct SessionCache::Slot {
  /// What a connection holds. Once its slot is replaced, its tickets go nowhere.
  using Link = std::weak_ptr<Slot>;

  static int link_index() {
    const auto free_link = [](void*, void* link, CRYPTO_EX_DATA*, int, long, void*) {
      delete static_cast<Link*>(link);
    };
    static const int index = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, free_link);
    return index;
  }

  static int keep_ticket(SSL* ssl, SSL_SESSION* session) {
    const auto* link = static_cast<Link*>(SSL_get_ex_data(ssl, link_index()));
    const std::shared_ptr<Slot> slot = link != nullptr ? link->lock() : nullptr;
    // TLS 1.2 would resume without a new key exchange. It is a copy, since OpenSSL spoils the session of a connection
    // that ends without close_notify.
    if (slot && SSL_version(ssl) >= TLS1_3_VERSION) slot->ticket.reset(SSL_SESSION_dup(session));
    return 0;
  }

  Instant expires;
  std::unique_ptr<SSL_SESSION, decltype(&SSL_SESSION_free)> ticket{nullptr, SSL_SESSION_free};
};

void SessionCache::enable_for(SSL_CTX* context) {
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
  SSL_CTX_sess_set_new_cb(context, Slot::keep_ticket);
}

void SessionCache::attach(SSL* ssl, const std::string& key, Instant now) {
  if (SSL_CTX* context = SSL_get_SSL_CTX(ssl); context != context_.get()) {
    slots_.clear();
    SSL_CTX_up_ref(context);
    context_.reset(context);
  }
  if (slots_.size() == capacity && !slots_.contains(key)) {
    slots_.erase(std::ranges::min_element(slots_, {}, [](const auto& each) { return each.second->expires; }));
  }
  std::shared_ptr<Slot>& slot = slots_[key];
  if (!slot || now >= slot->expires) {
    slot = std::make_shared<Slot>();
    slot->expires = now + lifetime;
  }
  // RFC 8446 C.4: a ticket is used once.
  if (const auto ticket = std::move(slot->ticket)) SSL_set_session(ssl, ticket.get());
  auto* link = new Slot::Link(slot);
  if (SSL_set_ex_data(ssl, Slot::link_index(), link) != 1) delete link;
}

}  // namespace penstock::net
