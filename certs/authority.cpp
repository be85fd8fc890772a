#include "certs/authority.hpp"

#include <array>
#include <cerrno>
#include <cstdio>

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/rand.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "certs/issuer.hpp"
#include "policy/base/encoding.hpp"
#include "proxy/os/descriptor.hpp"
#include "proxy/os/file.hpp"

namespace penstock::certs {
namespace {

constexpr std::chrono::days authority_lifetime{3650};

// A file that cannot be looked at is not missing: reading it will say what is wrong.
bool is_missing(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) != 0 && errno == ENOENT;
}

Result<Certificate> self_sign(const Key& key, Date now) {
  // Clients look a root up by its name, and may trust the CAs of several machines.
  std::array<char, 4> tag{};
  if (RAND_bytes(reinterpret_cast<unsigned char*>(tag.data()), tag.size()) != 1) return openssl_error("name the CA");
  const std::string name = "penstock CA " + hex_encode({tag.data(), tag.size()});
  const Blueprint blueprint{
      .common_name = name,
      .not_before = now - backdating,
      .not_after = now + authority_lifetime,
      .extensions = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                     {NID_key_usage, "critical,keyCertSign,cRLSign"}},
  };
  return issue(blueprint, key.get(), nullptr, key.get());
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
  const std::string key_path = directory + "/ca.key";
  if (const auto pair = ensure_pair(cert_path, key_path, date_of(clock.wall_time())); !pair) return pair.error();
  auto authority = load(cert_path, key_path, clock);
  if (authority) return authority;
  return Error{Reason::bad_configuration,
               fmt::format("{} (to have a new CA made, delete ca.pem and ca.key there)", authority.error().message)};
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

const std::string& CertificateAuthority::warning() const { return issuer_->warning; }

std::string certificate_path_in(const std::string& directory) { return directory + "/ca.pem"; }

}  // namespace penstock::certs
