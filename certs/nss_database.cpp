#include "certs/nss_database.hpp"

#include <array>

#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <sqlite3.h>

#include "certs/x509.hpp"
#include "policy/base/encoding.hpp"

namespace penstock::certs {
namespace {

// A row is a PKCS #11 object, and a column is "a" and an attribute's number in hex. Numbers are 4 bytes, big-endian.
// The first row is the certificate. The second says that it may issue for servers, and for nothing else.
constexpr std::string_view statements = R"(
  CREATE TABLE nssPublic (id PRIMARY KEY, a0, a1, a2, a3, a11, a80, a81, a82, a101, a102,
                          ace536358, ace536359, ace53635a, ace53635b, ace536360, ace5363b4);
  INSERT INTO nssPublic (id, a0, a1, a2, a3, a11, a80, a81, a82, a101)
    VALUES (1, x'00000001', x'01', x'00', CAST('penstock' AS BLOB), x'{der}', x'00000000', x'{name}', x'{serial}', x'{name}');
  INSERT INTO nssPublic (id, a0, a1, a2, a81, a82, ace536358, ace536359, ace53635a, ace53635b, ace536360, ace5363b4)
    VALUES (2, x'ce534353', x'01', x'00', x'{name}', x'{serial}', x'ce534352', x'ce534353', x'ce534353', x'ce534353',
            x'00', x'{sha1}');
)";

template <class T>
std::string der_in_hex(const T* object, int (*encode)(const T*, unsigned char**)) {
  std::string der(static_cast<std::size_t>(std::max(encode(object, nullptr), 0)), '\0');
  auto* out = reinterpret_cast<unsigned char*>(der.data());
  if (!der.empty()) encode(object, &out);
  return hex_encode(der);
}

}  // namespace

Result<std::string> nss_database(std::string_view ca_pem) {
  const Owned<BIO, BIO_free> input(BIO_new_mem_buf(ca_pem.data(), static_cast<int>(ca_pem.size())));
  const Certificate ca(input ? PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr) : nullptr);
  std::array<unsigned char, SHA_DIGEST_LENGTH> sha1{};
  if (!ca || X509_digest(ca.get(), EVP_sha1(), sha1.data(), nullptr) != 1) return openssl_error("read the CA");
  const std::string sql =
      fmt::format(statements, fmt::arg("der", der_in_hex(ca.get(), i2d_X509)),
                  fmt::arg("name", der_in_hex(X509_get_subject_name(ca.get()), i2d_X509_NAME)),
                  fmt::arg("serial", der_in_hex(X509_get0_serialNumber(ca.get()), i2d_ASN1_INTEGER)),
                  fmt::arg("sha1", hex_encode({reinterpret_cast<const char*>(sha1.data()), sha1.size()})));

  sqlite3* opened = nullptr;
  const bool is_open = sqlite3_open(":memory:", &opened) == SQLITE_OK;
  const Owned<sqlite3, sqlite3_close> database(opened);
  sqlite3_int64 size = 0;
  const bool is_filled = is_open && sqlite3_exec(opened, sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK;
  const Owned<unsigned char, sqlite3_free> bytes(is_filled ? sqlite3_serialize(opened, "main", &size, 0) : nullptr);
  if (!bytes)
    return Error{Reason::bad_configuration, fmt::format("cannot make an NSS database: {}", sqlite3_errmsg(opened))};
  return std::string(bytes.get(), bytes.get() + size);
}

}  // namespace penstock::certs
