#include "certs/trust.hpp"

#include <cstdlib>

#include "certs/x509.hpp"
#include "proxy/os/file.hpp"

namespace penstock::certs {
namespace {

constexpr std::size_t max_bundle_size = std::size_t{16} << 20;

// The bundle goes to a sandbox, so nothing but certificates is copied. Decoding them all would take 50 ms.
std::string certificate_blocks(std::string_view text) {
  constexpr std::string_view begin = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view end = "-----END CERTIFICATE-----";
  std::string blocks;
  for (auto start = text.find(begin); start != std::string_view::npos; start = text.find(begin, start + 1)) {
    const auto stop = text.find("-----", start + begin.size());
    if (stop != std::string_view::npos && text.substr(stop).starts_with(end)) {
      blocks.append(text.substr(start, stop + end.size() - start)).push_back('\n');
    }
  }
  return blocks;
}

}  // namespace

std::string system_roots_pem() {
  std::vector<const char*> candidates{std::getenv(X509_get_default_cert_file_env())};
  for (const char* const path : system_bundle_paths) candidates.push_back(path);
  candidates.push_back(X509_get_default_cert_file());
  for (const char* const path : candidates) {
    if (path == nullptr) continue;
    if (const auto text = read_file(path, max_bundle_size)) return certificate_blocks(*text);
  }
  return {};
}

Result<std::string> with_authorities_of(std::string pem, const std::string& path) {
  const Result<std::vector<Certificate>> certificates = read_certificates(path);
  if (!certificates) return certificates.error();
  for (const Certificate& certificate : *certificates) {
    if (X509_check_ca(certificate.get()) == 0) {
      return Error{Reason::bad_configuration, path + " holds a certificate that is not a CA's"};
    }
    const Result<std::string> block = to_pem({&certificate, 1});
    if (!block) return block.error();
    if (pem.find(*block) == std::string::npos) pem += *block;
  }
  return pem;
}

std::string trust_bundle_pem(std::string_view ca_pem) {
  std::string bundle = system_roots_pem();
  // The system may trust the CA already, or SSL_CERT_FILE may name a bundle made here earlier.
  if (bundle.find(ca_pem) == std::string::npos) bundle += ca_pem;
  return bundle;
}

}  // namespace penstock::certs
