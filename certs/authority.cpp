#include "certs/authority.hpp"

#include <array>
#include <cerrno>
#include <cstdio>

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/rand.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "certs/issuer.hpp"
#include "policy/base/encoding.hpp"
#include "proxy/os/descriptor.hpp"
#include "proxy/os/file.hpp"

namespace penstock::certs {
namespace {

constexpr std::chrono::days authority_lifetime{3650};
// Clients need this long to pick up the renewed certificate before their copy expires.
constexpr std::chrono::days renewal_lead{365};
constexpr std::string_view name_opening = "penstock CA ";

// A file that cannot be looked at is not missing: reading it will say what is wrong.
bool is_missing(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) != 0 && errno == ENOENT;
}

Result<Certificate> self_sign(const Key& key, std::string_view name, Date now) {
  const Blueprint blueprint{
      .common_name = name,
      .not_before = now - backdating,
      .not_after = now + authority_lifetime,
      .extensions = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                     {NID_key_usage, "critical,keyCertSign,cRLSign"}},
  };
  return issue(blueprint, key.get(), nullptr, key.get());
}

Result<Certificate> self_sign(const Key& key, Date now) {
  // Clients look a root up by its name, and may trust the CAs of several machines.
  std::array<char, 4> tag{};
  if (RAND_bytes(reinterpret_cast<unsigned char*>(tag.data()), tag.size()) != 1) return openssl_error("name the CA");
  return self_sign(key, std::string(name_opening) + hex_encode({tag.data(), tag.size()}), now);
}

// The key and the name stay, so the old certificate and the new one vouch for the same leaves. Gives when the old one
// expires. What goes wrong here is left for loading to explain, or for the warnings of expiry.
std::optional<Date> renew_if_due(const std::string& cert_path, const std::string& key_path, Date now) {
  const auto certificates = read_certificates(cert_path);
  if (!certificates || certificates->size() != 1) return std::nullopt;
  X509* const old = certificates->front().get();
  const Date old_end = date_of(X509_get0_notAfter(old));
  std::array<char, ub_common_name + 1> name{};
  X509_NAME_get_text_by_NID(X509_get_subject_name(old), NID_commonName, name.data(), name.size());
  if (old_end - now > renewal_lead || !std::string_view(name.data()).starts_with(name_opening)) return std::nullopt;

  const auto key = read_key(key_path);
  if (!key) return std::nullopt;
  const auto renewed = self_sign(*key, name.data(), now);
  const bool is_same_ca = renewed && X509_check_private_key(old, key->get()) == 1 &&
                          X509_NAME_cmp(X509_get_issuer_name(old), X509_get_subject_name(renewed->get())) == 0;
  if (!is_same_ca) return std::nullopt;
  const auto pem = to_pem({&*renewed, 1});
  return pem && replace_file(cert_path, *pem, 0644) ? std::optional(old_end) : std::nullopt;
}

Status create(const std::string& cert_path, const std::string& key_path, Date now) {
  const auto key = generate_key();
  if (!key) return key.error();
  const auto certificate = self_sign(*key, now);
  if (!certificate) return certificate.error();
  const auto certificate_pem = to_pem({&*certificate, 1});
  if (!certificate_pem) return certificate_pem.error();
  if (auto saved = replace_file(cert_path, *certificate_pem, 0644); !saved) return saved;

  auto key_pem = to_pem(*key);
  if (!key_pem) return key_pem.error();
  auto saved = replace_file(key_path, *key_pem, 0600);
  OPENSSL_cleanse(key_pem->data(), key_pem->size());
  return saved;
}

// The certificate waits under another name until its key is on disk. Wherever a crash falls, the next start either
// begins again or finishes the job.
Status ensure_pair(const std::string& cert_path, const std::string& key_path, Date now) {
  const std::string staged_path = cert_path + ".new";
  if (is_missing(cert_path) && is_missing(key_path)) {
    if (auto created = create(staged_path, key_path, now); !created) return created;
  }
  if (is_missing(cert_path) && !is_missing(staged_path) && std::rename(staged_path.c_str(), cert_path.c_str()) != 0) {
    return file_error("write", cert_path);
  }
  const bool has_key = !is_missing(key_path);
  if (has_key && !is_missing(cert_path)) return {};
  return Error{
      Reason::bad_configuration,
      fmt::format("{0} is missing; restore it, or delete {1} to have a new CA made, which clients must trust afresh",
                  has_key ? cert_path : key_path, has_key ? key_path : cert_path)};
}

}  // namespace

Result<CertificateAuthority> CertificateAuthority::load(const std::string& cert_path, const std::string& key_path,
                                                        const Clock& clock) {
  auto issuer = Issuer::read(cert_path, key_path, date_of(clock.wall_time()));
  if (!issuer) return issuer.error();
  return CertificateAuthority(std::make_shared<const Issuer>(std::move(*issuer)));
}

Result<CertificateAuthority> CertificateAuthority::load_or_create(const std::string& directory, const Clock& clock) {
  if (const auto made = make_private_directory(directory); !made) return made.error();
  const Descriptor lock(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock) return file_error("open", directory);
  while (::flock(lock.get(), LOCK_EX) != 0) {
    if (errno != EINTR) return file_error("lock", directory);
  }

  const std::string cert_path = certificate_path_in(directory);
  const std::string key_path = key_path_in(directory);
  const Date now = date_of(clock.wall_time());
  if (const auto pair = ensure_pair(cert_path, key_path, now); !pair) return pair.error();
  const std::optional<Date> old_end = renew_if_due(cert_path, key_path, now);
  auto issuer = Issuer::read(cert_path, key_path, now);
  if (!issuer) {
    return Error{Reason::bad_configuration,
                 fmt::format("{} (to have a new CA made, delete ca.pem and ca.key there)", issuer.error().message)};
  }
  if (old_end) {
    issuer->warning = fmt::format(
        "the CA in {} has been renewed; copies of the old certificate work until {}, so "
        "give clients the output of `penstock ca` again",
        cert_path, describe(*old_end));
  }
  return CertificateAuthority(std::make_shared<const Issuer>(std::move(*issuer)));
}

Result<CertificateAuthority> CertificateAuthority::create_in(const std::string& directory, const Clock& clock) {
  for (const std::string& path : {certificate_path_in(directory), key_path_in(directory)}) {
    if (::access(path.c_str(), F_OK) == 0) {
      return Error{Reason::bad_configuration, path + " exists already; name another directory"};
    }
  }
  return load_or_create(directory, clock);
}

Result<CertificateAuthority> CertificateAuthority::create_in_memory(const Clock& clock) {
  const Date now = date_of(clock.wall_time());
  auto key = generate_key();
  if (!key) return key.error();
  auto certificate = self_sign(*key, now);
  if (!certificate) return certificate.error();
  std::vector<Certificate> certificates;
  certificates.push_back(std::move(*certificate));
  auto issuer = Issuer::assemble(std::move(certificates), std::move(*key), "the new CA", "its key", now);
  if (!issuer) return issuer.error();
  return CertificateAuthority(std::make_shared<const Issuer>(std::move(*issuer)));
}

const std::string& CertificateAuthority::pem() const { return issuer_->pem; }

std::chrono::sys_seconds CertificateAuthority::not_after() const { return issuer_->not_after; }

const std::string& CertificateAuthority::warning() const { return issuer_->warning; }

std::string certificate_path_in(const std::string& directory) { return directory + "/ca.pem"; }

std::string key_path_in(const std::string& directory) { return directory + "/ca.key"; }

}  // namespace penstock::certs
