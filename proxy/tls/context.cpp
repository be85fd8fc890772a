#include "proxy/tls/context.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "policy/base/text.hpp"
#include "proxy/tls/session_cache.hpp"
#include "proxy/tls/system_roots.hpp"

namespace penstock::net {
namespace {

// Two full records a system call.
constexpr std::size_t read_ahead_size = 33 * 1024;

constexpr std::string_view protocols = "\x02h2\x08http/1.1";
constexpr std::string_view protocols_reversed = "\x08http/1.1\x02h2";

const unsigned char* as_bytes(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

Error setup_error(std::string_view what) {
  return {Reason::bad_configuration, fmt::format("{}: {}", what, take_tls_error())};
}

SslContext new_context(const SSL_METHOD* method) {
  SslContext context(SSL_CTX_new(method));
  if (!context) return context;
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  // Many peers close without close_notify. HTTP's framing shows a cut, but for a body that only the close ends.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  SSL_CTX_set_read_ahead(context.get(), 1);
  SSL_CTX_set_default_read_buffer_len(context.get(), read_ahead_size);
  return context;
}

int choose_protocol(SSL* ssl, const unsigned char** chosen, unsigned char* chosen_size, const unsigned char* offered,
                    unsigned offered_size, void* /*argument*/) {
  const auto& ours = *static_cast<const std::string_view*>(SSL_get_app_data(ssl));
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, as_bytes(ours),
                                            static_cast<unsigned>(ours.size()), offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

/// OpenSSL would do this on a root's first use, behind an atomic flag that ThreadSanitizer cannot see in its library.
void decode_extensions(X509_STORE* roots) {
  const auto* objects = X509_STORE_get0_objects(roots);
  for (int index = 0; index < sk_X509_OBJECT_num(objects); ++index) {
    if (X509* root = X509_OBJECT_get0_X509(sk_X509_OBJECT_value(objects, index))) X509_get_extension_flags(root);
  }
}

}  // namespace

void FreeTls::operator()(ssl_st* ssl) const { SSL_free(ssl); }

void FreeTls::operator()(ssl_ctx_st* context) const { SSL_CTX_free(context); }

std::string take_tls_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return describe_errno(ERR_GET_REASON(code));
  const char* words = ERR_reason_error_string(code);
  return words != nullptr ? words : "unknown TLS error";
}

Result<ClientTls> ClientTls::create() {
  SslContext context = new_context(TLS_server_method());
  if (!context) return setup_error("cannot set up TLS");
  // No resumption: with a P-256 key, issuing a ticket costs more than using one saves.
  SSL_CTX_set_num_tickets(context.get(), 0);
  // The only one that a leaf's key can make. OpenSSL would weigh each of the others in every handshake.
  SSL_CTX_set1_sigalgs_list(context.get(), "ECDSA+SHA256");
  // Every client has one of these, and could otherwise choose a group that costs the proxy many times as much.
  SSL_CTX_set1_groups_list(context.get(), "X25519:P-256");
  SSL_CTX_set_alpn_select_cb(context.get(), choose_protocol, nullptr);
  return ClientTls(std::move(context));
}

Ssl ClientTls::new_session(Prefer prefer) const {
  Ssl ssl(SSL_new(context_.get()));
  if (!ssl) return ssl;
  SSL_set_accept_state(ssl.get());
  const std::string_view* ours = prefer == Prefer::http_1 ? &protocols_reversed : &protocols;
  return SSL_set_app_data(ssl.get(), const_cast<std::string_view*>(ours)) == 1 ? std::move(ssl) : nullptr;
}

Result<UpstreamTls> UpstreamTls::create(const std::optional<std::string>& ca_file) {
  SslContext context = new_context(TLS_client_method());
  if (!context) return setup_error("cannot set up TLS");
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  // IIS renegotiates to ask for an optional client certificate. The server is verified again.
  SSL_CTX_clear_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SessionCache::enable_for(context.get());
  trust_system_roots(SSL_CTX_get_cert_store(context.get()));
  if (ca_file && SSL_CTX_load_verify_file(context.get(), ca_file->c_str()) != 1) {
    return setup_error(fmt::format("cannot read PEM certificates from upstream.ca_file {}", *ca_file));
  }
  decode_extensions(SSL_CTX_get_cert_store(context.get()));
  // An operator may list an intermediate without its root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.get()), X509_V_FLAG_PARTIAL_CHAIN);
  return UpstreamTls(std::move(context));
}

std::shared_ptr<ssl_ctx_st> UpstreamTls::context() const {
  const std::scoped_lock lock(current_->mutex);
  return current_->context;
}

void UpstreamTls::replace(const UpstreamTls& other) const {
  std::shared_ptr<ssl_ctx_st> next = other.context();
  const std::scoped_lock lock(current_->mutex);
  current_->context.swap(next);
}

Ssl UpstreamTls::new_session(const Host& host, Offer offer) const {
  Ssl ssl(SSL_new(context().get()));
  if (!ssl) return ssl;
  SSL_set_connect_state(ssl.get());
  const std::string_view offered = offer == Offer::http_1 ? protocols.substr(protocols.find('\x08')) : protocols;
  if (offer != Offer::nothing) SSL_set_alpn_protos(ssl.get(), as_bytes(offered), static_cast<unsigned>(offered.size()));
  X509_VERIFY_PARAM* expected = SSL_get0_param(ssl.get());
  X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  const char* name = host.text().c_str();
  const bool named = host.address() ? X509_VERIFY_PARAM_set1_ip_asc(expected, name) == 1
                                    : X509_VERIFY_PARAM_set1_host(expected, name, 0) == 1 &&
                                          SSL_set_tlsext_host_name(ssl.get(), name) == 1;
  return named ? std::move(ssl) : nullptr;
}

}  // namespace penstock::net
