#include "proxy/tls/system_roots.hpp"

#include <cstdlib>
#include <memory>
#include <mutex>

#include <fmt/format.h>
#include <glob.h>
#include <openssl/err.h>
#include <openssl/x509_vfy.h>
#include <unistd.h>

#include "certs/trust.hpp"

namespace penstock::net {
namespace {

/// Roots in a hashed folder can be read one by one.
bool folder_is_enough() {
  if (std::getenv(X509_get_default_cert_file_env()) != nullptr) return false;
  if (std::getenv(X509_get_default_cert_dir_env()) != nullptr) return false;
  glob_t found{};
  const bool any =
      ::glob(fmt::format("{}/*.0", X509_get_default_cert_dir()).c_str(), GLOB_NOSORT, nullptr, &found) == 0;
  ::globfree(&found);
  return any;
}

const char* bundle_path() {
  if (const char* named = std::getenv(X509_get_default_cert_file_env())) return named;
  if (::access(X509_get_default_cert_file(), F_OK) == 0) return X509_get_default_cert_file();
  // The tarball's OpenSSL has Debian's paths built in, on any distribution.
  for (const char* path : certs::system_bundle_paths) {
    if (::access(path, F_OK) == 0) return path;
  }
  return X509_get_default_cert_file();
}

/// False if it may be worth another try: the bundle may only have lacked a free descriptor.
bool load_bundle(X509_STORE* roots) {
  ERR_set_mark();
  const bool loaded = X509_STORE_load_file(roots, bundle_path()) == 1;
  const bool was_read = loaded || ERR_GET_LIB(ERR_peek_error()) != ERR_LIB_SYS;
  ERR_pop_to_mark();
  return was_read;
}

/// Null if memory is short. It is never freed: workers may use it while the process exits.
X509_STORE* system_roots() {
  static X509_STORE* const roots = [] {
    X509_STORE* made = X509_STORE_new();
    X509_LOOKUP* folder = made != nullptr ? X509_STORE_add_lookup(made, X509_LOOKUP_hash_dir()) : nullptr;
    if (folder != nullptr) X509_LOOKUP_add_dir(folder, nullptr, X509_FILETYPE_DEFAULT);
    return made;
  }();
  static std::mutex loading;
  static bool complete = folder_is_enough();
  const std::lock_guard lock(loading);
  if (roots != nullptr && !complete) complete = load_bundle(roots);
  return roots;
}

int find_issuer(X509** issuer, X509_STORE_CTX* chain, X509* certificate) {
  if (const int found = X509_STORE_CTX_get1_issuer(issuer, chain, certificate); found != 0) return found;
  X509_STORE* roots = system_roots();
  const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> search(X509_STORE_CTX_new(),
                                                                               X509_STORE_CTX_free);
  if (roots == nullptr || !search || X509_STORE_CTX_init(search.get(), roots, certificate, nullptr) != 1) return -1;
  return X509_STORE_CTX_get1_issuer(issuer, search.get(), certificate);
}

}  // namespace

void trust_system_roots(X509_STORE* store) { X509_STORE_set_get_issuer(store, find_issuer); }

}  // namespace penstock::net
