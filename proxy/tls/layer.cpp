#include "proxy/tls/layer.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace penstock::net {
namespace {

constexpr std::size_t record_size = 16 * 1024;
// Copying less than this costs less than a record of its own.
constexpr std::size_t worth_gathering = 4 * 1024;

// Enough for a few renegotiations. A peer that draws answer after answer would only waste time.
constexpr std::size_t max_provoked = 4 * 1024;
// A buffer for reading ahead, and the messages of a handshake.
constexpr std::size_t busy_footprint = 64 * 1024;

TlsLayer& layer_of(BIO* bio) { return *static_cast<TlsLayer*>(BIO_get_data(bio)); }

// A stale entry would be taken for the next call's failure. Looking is much cheaper than clearing.
void forget_errors() {
  if (ERR_peek_error() != 0) ERR_clear_error();
}

}  // namespace

TlsLayer::TlsLayer(Ssl ssl, Wire& wire, Buffer already_read, std::unique_ptr<TlsLayer> outer)
    : outer_(std::move(outer)), ssl_(std::move(ssl)), wire_(wire), already_read_(std::move(already_read)) {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "wire");
    BIO_meth_set_read(made, read_for_openssl);
    BIO_meth_set_write(made, write_for_openssl);
    BIO_meth_set_ctrl(made, control_for_openssl);
    return made;
  }();
  BIO* bio = BIO_new(method);
  if (bio == nullptr) return;  // The handshake then fails.
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
}

int TlsLayer::read_for_openssl(BIO* bio, char* into, int size) {
  TlsLayer& layer = layer_of(bio);
  const auto room = static_cast<std::size_t>(size);
  BIO_clear_retry_flags(bio);
  if (layer.provoked_ > max_provoked) return -1;
  if (!layer.already_read_.empty()) {
    const std::size_t count = std::min(room, layer.already_read_.size());
    std::memcpy(into, layer.already_read_.take(count).data(), count);
    layer.already_read_.shrink();
    return static_cast<int>(count);
  }
  const Received received = layer.outer_ ? layer.outer_->read({into, room}) : layer.wire_.receive({into, room});
  if (received.outcome == Input::would_block) BIO_set_retry_read(bio);
  layer.at_end_ = received.outcome == Input::end;
  return received.outcome == Input::data || layer.at_end_ ? static_cast<int>(received.size) : -1;
}

int TlsLayer::write_for_openssl(BIO* bio, const char* bytes, int size) {
  TlsLayer& layer = layer_of(bio);
  const std::string_view output(bytes, static_cast<std::size_t>(size));
  if (layer.reading_) layer.provoked_ += output.size();
  layer.has_answered_ |= layer.reading_;
  if (layer.provoked_ > max_provoked) return -1;
  if (layer.outer_) {
    layer.outer_->write(output);
    return layer.outer_->seal() ? size : -1;
  }
  Buffer& queue = layer.wire_.output();
  // More will follow a full record, and a buffer that grew to take it would be copied twice.
  if (output.size() >= record_size && layer.wire_.peer_keeps_up() && queue.capacity() < Buffer::block_size)
    queue.prepare(Buffer::block_size - queue.size());
  queue.append(output);
  return size;
}

long TlsLayer::control_for_openssl(BIO* bio, int command, long /*number*/, void* /*pointer*/) {
  return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && layer_of(bio).at_end_) ? 1 : 0;
}

Input TlsLayer::outcome_of(int result) {
  if (result > 0) return Input::data;
  const int error = SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return Input::would_block;
  if (error == SSL_ERROR_ZERO_RETURN) return Input::end;
  if (error == SSL_ERROR_SSL) {
    failure_ = take_tls_error();
    if (const long verdict = SSL_get_verify_result(ssl_.get()); verdict != X509_V_OK) {
      failure_ += std::string(": ") + X509_verify_cert_error_string(verdict);
    }
  }
  return Input::failed;
}

Input TlsLayer::continue_handshake() {
  forget_errors();
  return outcome_of(SSL_do_handshake(ssl_.get()));
}

Received TlsLayer::read(std::span<char> into) {
  if (!may_read()) return {Input::would_block};
  forget_errors();
  std::size_t total = 0;
  // An end or a failure that follows data is met again by the next call.
  do {
    std::size_t count = 0;
    reading_ = true;
    const Input outcome = outcome_of(SSL_read_ex(ssl_.get(), into.data() + total, into.size() - total, &count));
    reading_ = false;
    if (provoked_ > 0) is_renegotiating_ = outcome == Input::would_block && SSL_in_init(ssl_.get()) != 0;
    needs_wire_ = outcome == Input::would_block ||
                  (outcome == Input::data && already_read_.empty() && SSL_has_pending(ssl_.get()) == 0);
    if (outcome != Input::data) return {total > 0 ? Input::data : outcome, total};
    total += count;
  } while (into.size() - total >= record_size && !needs_wire_);
  return {Input::data, total};
}

std::size_t TlsLayer::footprint() const {
  // OpenSSL is between records only when it says that it would read a header next, and has none of one.
  const bool is_idle = SSL_in_init(ssl_.get()) == 0 && SSL_has_pending(ssl_.get()) == 0 &&
                       std::string_view(SSL_rstate_string(ssl_.get())) == "RH";
  return already_read_.capacity() + (is_idle ? 0 : busy_footprint) + (outer_ ? outer_->footprint() : 0);
}

std::string_view TlsLayer::protocol() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl_.get(), &name, &size);
  return {reinterpret_cast<const char*>(name), size};
}

std::string TlsLayer::channel_binding() const {
  X509* certificate = SSL_get0_peer_certificate(ssl_.get());
  int hash = NID_undef;
  if (certificate == nullptr || X509_get_signature_info(certificate, &hash, nullptr, nullptr, nullptr) != 1) return {};
  const EVP_MD* method = hash == NID_md5 || hash == NID_sha1 ? EVP_sha256() : EVP_get_digestbynid(hash);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (method == nullptr || X509_digest(certificate, method, digest.data(), &size) != 1) return {};
  return {digest.begin(), digest.begin() + size};
}

void TlsLayer::encrypt(std::string_view bytes) {
  forget_errors();
  std::size_t written = 0;
  if (SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &written) != 1) write_failed_ = true;
}

void TlsLayer::write(std::string_view bytes) {
  if (is_renegotiating_) return gathered_.append(bytes);
  if (gathered_.size() >= record_size) seal();
  if (!gathered_.empty()) {
    const std::string_view filling = bytes.substr(0, record_size - gathered_.size());
    gathered_.append(filling);
    bytes.remove_prefix(filling.size());
    if (gathered_.size() == record_size) seal();
  }
  const std::size_t tail = bytes.size() % record_size;
  const std::size_t direct = bytes.size() - (tail < worth_gathering ? tail : 0);
  if (direct > 0) encrypt(bytes.substr(0, direct));
  gathered_.append(bytes.substr(direct));
}

bool TlsLayer::seal() {
  if (!gathered_.empty() && !is_renegotiating_) {
    encrypt(gathered_.view());
    gathered_.clear();
    gathered_.shrink();
  }
  return !write_failed_;
}

bool TlsLayer::write_close_notify() {
  if (!seal()) return false;
  forget_errors();
  SSL_shutdown(ssl_.get());
  return !outer_ || outer_->write_close_notify();
}

}  // namespace penstock::net
