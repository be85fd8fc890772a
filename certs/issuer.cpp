#include "certs/issuer.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <openssl/err.h>

namespace penstock::certs {
namespace {

// 2048-bit RSA and SHA-224 or better: what Debian's and Python's OpenSSL ask of a chain.
constexpr int security_level = 2;
constexpr int min_security_bits = 112;

std::vector<X509*> path_from(X509* first, std::span<const Certificate> certificates) {
  std::vector<X509*> path{first};
  while (X509_self_signed(path.back(), 0) != 1) {
    const auto parent = std::ranges::find_if(certificates, [&](const Certificate& candidate) {
      return std::ranges::count(path, candidate.get()) == 0 &&
             X509_check_issued(candidate.get(), path.back()) == X509_V_OK;
    });
    if (parent == certificates.end()) break;
    path.push_back(parent->get());
  }
  return path;
}

// Empty if the certificate may stand above a leaf.
std::string fault_of(X509* certificate, Date now) {
  const std::uint32_t flags = X509_get_extension_flags(certificate);
  if ((flags & EXFLAG_CA) == 0) return "is not a CA; issue it again with basicConstraints=critical,CA:TRUE";
  if ((flags & EXFLAG_KUSAGE) == 0 || (X509_get_key_usage(certificate) & KU_KEY_CERT_SIGN) == 0) {
    return "is not marked for signing certificates; issue it again with keyUsage=critical,keyCertSign";
  }
  if ((X509_get_extended_key_usage(certificate) & XKU_SSL_SERVER) == 0) {
    return "is not for TLS servers; issue it again with serverAuth in its extendedKeyUsage, or with none";
  }
  if (EVP_PKEY_get_security_bits(X509_get0_pubkey(certificate)) < min_security_bits) {
    return "has a key that clients find too weak; use P-256, or RSA of at least 2048 bits";
  }
  if (const Date start = date_of(X509_get0_notBefore(certificate)); now < start) {
    return fmt::format("is not valid until {}; check this machine's clock", describe(start));
  }
  if (const Date end = date_of(X509_get0_notAfter(certificate)); now >= end) {
    return fmt::format("expired on {}; replace it, and have clients trust the new one", describe(end));
  }
  return {};
}

// A CA may well be constrained to names other than the trial's.
int forgive_name_constraints(int passed, X509_STORE_CTX* context) {
  const int error = X509_STORE_CTX_get_error(context);
  return passed || error == X509_V_ERR_PERMITTED_VIOLATION || error == X509_V_ERR_EXCLUDED_VIOLATION;
}

// What a client that trusts the top of the path would hold against the leaf. Empty if nothing.
std::string objection_to(X509* leaf, const Issuer& issuer, Date now, unsigned long flags) {
  const Owned<X509_STORE, X509_STORE_free> store(X509_STORE_new());
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  if (!store || !context || X509_STORE_add_cert(store.get(), issuer.path.back()) != 1 ||
      X509_STORE_CTX_init(context.get(), store.get(), leaf, issuer.chain.get()) != 1) {
    return openssl_error("verify a certificate").message;
  }
  X509_VERIFY_PARAM* const parameters = X509_STORE_CTX_get0_param(context.get());
  X509_VERIFY_PARAM_set_flags(parameters, flags | X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_auth_level(parameters, security_level);
  X509_VERIFY_PARAM_set_time(parameters, now.time_since_epoch().count());
  X509_STORE_CTX_set_verify_cb(context.get(), forgive_name_constraints);
  const bool accepted = X509_verify_cert(context.get()) == 1;
  ERR_clear_error();
  return accepted ? "" : X509_verify_cert_error_string(X509_STORE_CTX_get_error(context.get()));
}

Status find_path(Issuer& issuer, const std::string& cert_path, const std::string& key_path, Date now) {
  const auto own = std::ranges::find_if(issuer.certificates, [&](const Certificate& candidate) {
    return X509_check_private_key(candidate.get(), issuer.key.get()) == 1;
  });
  ERR_clear_error();
  if (own == issuer.certificates.end()) {
    return Error{
        Reason::bad_configuration,
        fmt::format("the key in {} does not match any certificate in {}; give the key that the CA was made with",
                    key_path, cert_path)};
  }
  issuer.path = path_from(own->get(), issuer.certificates);
  issuer.chain.reset(sk_X509_new_null());
  if (!issuer.chain) return openssl_error("make a chain");

  for (X509* const certificate : issuer.path) {
    if (const auto fault = fault_of(certificate, now); !fault.empty()) {
      const auto* const subject = certificate == own->get() ? "the CA certificate" : "a certificate above the CA";
      return Error{Reason::bad_configuration, fmt::format("{} in {} {}", subject, cert_path, fault)};
    }
    issuer.not_after = std::min(issuer.not_after, date_of(X509_get0_notAfter(certificate)));
    if (X509_self_signed(certificate, 0) != 1 && sk_X509_push(issuer.chain.get(), certificate) <= 0) {
      return openssl_error("make a chain");
    }
  }
  return {};
}

// Signs a leaf and judges it as clients will, to find at start whatever else is wrong with the CA.
Status try_out(Issuer& issuer, const std::string& cert_path, Date now) {
  const auto leaf = issuer.sign_leaf(*Host::parse("trial.invalid"), now);
  if (!leaf) return leaf.error();
  const auto strict_objection = objection_to(leaf->get(), issuer, now, X509_V_FLAG_X509_STRICT);
  if (strict_objection.empty()) return {};
  if (const auto objection = objection_to(leaf->get(), issuer, now, 0); !objection.empty()) {
    return Error{Reason::bad_configuration,
                 fmt::format("clients would reject what the CA in {} signs ({}); issue it again without that fault",
                             cert_path, objection)};
  }
  issuer.warning =
      fmt::format("strict clients such as Python 3.13 will reject the CA in {} ({}); issue it again without that fault",
                  cert_path, strict_objection);
  return {};
}

}  // namespace

Result<Issuer> Issuer::read(const std::string& cert_path, const std::string& key_path, Date now) {
  auto certificates = read_certificates(cert_path);
  if (!certificates) return certificates.error();
  auto key = read_key(key_path);
  if (!key) return key.error();
  return assemble(std::move(*certificates), std::move(*key), cert_path, key_path, now);
}

Result<Issuer> Issuer::assemble(std::vector<Certificate> certificates, Key key, const std::string& cert_path,
                                const std::string& key_path, Date now) {
  auto leaf_key = generate_key();
  if (!leaf_key) return leaf_key.error();
  auto pem = to_pem(certificates);
  if (!pem) return pem.error();

  Issuer issuer{.certificates = std::move(certificates),
                .key = std::move(key),
                .leaf_key = std::move(*leaf_key),
                .pem = std::move(*pem)};
  if (const auto found = find_path(issuer, cert_path, key_path, now); !found) return found.error();
  if (const auto tried = try_out(issuer, cert_path, now); !tried) return tried.error();
  return issuer;
}

Result<Certificate> Issuer::sign_leaf(const Host& host, Date now) const {
  if (now >= not_after) {
    return Error{Reason::bad_configuration,
                 fmt::format("the CA expired on {}; replace it and reload", describe(not_after))};
  }
  const Blueprint blueprint{
      .common_name = host.text(),
      .not_before = now - backdating,
      .not_after = std::min<Date>(now + leaf_lifetime, not_after),
      // A Host cannot hold the comma that would start a second name.
      .extensions = {{NID_subject_alt_name, (host.address() ? "IP:" : "DNS:") + host.text()},
                     {NID_basic_constraints, "critical,CA:FALSE"},
                     {NID_key_usage, "critical,digitalSignature"},
                     {NID_ext_key_usage, "serverAuth"}},
  };
  return issue(blueprint, leaf_key.get(), path.front(), key.get());
}

}  // namespace penstock::certs
