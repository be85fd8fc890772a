#pragma once

// Owners and helpers for OpenSSL's objects. Only this room's sources and tests include it.

#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/evp.h>
#include <openssl/x509v3.h>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"

namespace penstock::certs {

template <auto release>
struct Releaser {
  void operator()(auto* object) const { release(object); }
};

template <class T, auto release>
using Owned = std::unique_ptr<T, Releaser<release>>;

inline void free_stack(STACK_OF(X509) * stack) { sk_X509_free(stack); }

using Certificate = Owned<X509, X509_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using CertificateStack = Owned<STACK_OF(X509), free_stack>;  // Borrows its certificates.

/// In seconds, because WallTime cannot hold the year 9999 that some CAs expire in.
using Date = std::chrono::sys_seconds;

inline Date date_of(WallTime time) { return std::chrono::floor<std::chrono::seconds>(time); }
Date date_of(const ASN1_TIME* time);
/// "2026-01-02 03:04:05 UTC"
std::string describe(Date date);

/// "cannot ACTION", with the reason from OpenSSL's error queue, which it empties.
Error openssl_error(std::string_view action);

/// Every certificate of a PEM file, in order. Having none is an error.
Result<std::vector<Certificate>> read_certificates(const std::string& path);
Result<Key> read_key(const std::string& path);
Result<std::string> to_pem(std::span<const Certificate> certificates);
Result<std::string> to_pem(const Key& key);

Result<Key> generate_key();

struct Extension {
  int nid;
  std::string value;  // As in x509v3_config(5).
};

struct Blueprint {
  std::string_view common_name;  // Left out if it is too long for X.509.
  Date not_before;
  Date not_after;
  std::vector<Extension> extensions;
};

/// Adds a random serial number and both key identifiers. With no issuer, the certificate is self-signed.
/// The subject's key must come from `generate_key`.
Result<Certificate> issue(const Blueprint& blueprint, EVP_PKEY* subject_key, X509* issuer, EVP_PKEY* issuer_key);

}  // namespace penstock::certs
