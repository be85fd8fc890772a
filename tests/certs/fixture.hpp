#pragma once

#include <gmock/gmock.h>
#include <openssl/ssl.h>

#include "certs/leaf_cache.hpp"
#include "certs/x509.hpp"
#include "proxy/os/file.hpp"
#include "tests/support/manual_clock.hpp"
#include "tests/support/scratch_directory.hpp"

namespace penstock::certs {

inline const std::string p256 = " -newkey ec -pkeyopt ec_paramgen_curve:P-256";
inline const std::string ca_flag = " -addext basicConstraints=critical,CA:TRUE";
inline const std::string ca_extensions = ca_flag + " -addext keyUsage=critical,keyCertSign";

/// Makes CAs as an operator would, with the openssl command, and judges leaves as a strict client would.
class CertsTest : public ::testing::Test {
 protected:
  // What the command makes is valid from a moment after the clock was stopped.
  CertsTest() { clock.advance(std::chrono::minutes(10)); }

  void openssl(const std::string& arguments) const {
    const std::string command = "cd '" + scratch.path() + "' && openssl " + arguments + " >output 2>&1";
    // NOLINTNEXTLINE(bugprone-command-processor): the arguments are the test's own.
    ASSERT_EQ(std::system(command.c_str()), 0) << arguments << '\n' << content("output");
  }

  /// Makes NAME.pem and NAME.key, valid for 30 days unless the options say otherwise.
  void make(const std::string& name, const std::string& options = p256 + ca_extensions) const {
    scratch.write("empty.cnf", "[req]\ndistinguished_name=dn\nx509_extensions=dn\n[dn]\n");
    openssl("req -x509 -config empty.cnf -noenc -days 30 -subj /CN=" + name + " -out " + name + ".pem -keyout " + name +
            ".key " + options);
  }

  std::string content(std::string_view name) const {
    const auto text = read_file(scratch.path(name), 1 << 20);
    return text ? *text : text.error().message;
  }

  Result<CertificateAuthority> load(std::string_view cert = "ca.pem", std::string_view key = "ca.key") const {
    return CertificateAuthority::load(scratch.path(cert), scratch.path(key), clock);
  }

  Result<CertificateAuthority> load_or_create(std::string_view directory = "") const {
    return CertificateAuthority::load_or_create(scratch.path(directory), clock);
  }

  struct Handshake {
    std::string verdict;
    Certificate leaf;
    int certificates_sent = 0;
  };

  /// A handshake in memory, at the clock's time, with a client that trusts only `roots`.
  Handshake connect(LeafCache& cache, std::string_view name, std::string_view roots = "ca.pem",
                    unsigned long flags = X509_V_FLAG_X509_STRICT) const {
    const Host host = *Host::parse(name);
    const auto leaf = cache.leaf_for(host);
    if (!leaf) return {leaf.error().message};

    const Owned<SSL_CTX, SSL_CTX_free> client_context(SSL_CTX_new(TLS_client_method()));
    const Owned<SSL_CTX, SSL_CTX_free> server_context(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_load_verify_file(client_context.get(), scratch.path(roots).c_str());
    const Owned<SSL, SSL_free> client(SSL_new(client_context.get()));
    const Owned<SSL, SSL_free> server(SSL_new(server_context.get()));
    if (!(*leaf)->install(server.get())) return {"not installed"};

    SSL_set1_host(client.get(), host.text().c_str());
    SSL_set_hostflags(client.get(), X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    X509_VERIFY_PARAM_set_flags(SSL_get0_param(client.get()), flags);
    X509_VERIFY_PARAM_set_time(SSL_get0_param(client.get()), std::chrono::system_clock::to_time_t(clock.wall_time()));
    BIO* client_end = nullptr;
    BIO* server_end = nullptr;
    BIO_new_bio_pair(&client_end, 0, &server_end, 0);
    SSL_set_bio(client.get(), client_end, client_end);
    SSL_set_bio(server.get(), server_end, server_end);
    for (int flight = 0; flight < 4 && SSL_connect(client.get()) != 1; ++flight) SSL_accept(server.get());
    if (SSL_is_init_finished(client.get()) != 1) return {"no handshake"};
    return {X509_verify_cert_error_string(SSL_get_verify_result(client.get())),
            Certificate(SSL_get1_peer_certificate(client.get())), sk_X509_num(SSL_get_peer_cert_chain(client.get()))};
  }

  testing::ScratchDirectory scratch;
  testing::ManualClock clock;
};

}  // namespace penstock::certs
