#include <thread>

#include "certs/trust.hpp"
#include "tests/certs/fixture.hpp"
#include "tests/support/scoped_variable.hpp"

namespace penstock::certs {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using OwnCa = CertsTest;
using OperatorCa = CertsTest;
using Trust = CertsTest;

std::string outcome(const Result<CertificateAuthority>& authority) {
  return authority ? authority->pem() : authority.error().message;
}

TEST_F(OwnCa, IsMadeOnceAndKeptPrivate) {
  const auto first = load_or_create("state/penstock");
  ASSERT_TRUE(first) << outcome(first);
  EXPECT_EQ(first->warning(), "");
  EXPECT_EQ(first->pem(), content("state/penstock/ca.pem"));
  EXPECT_EQ(outcome(load_or_create("state/penstock")), first->pem());
  EXPECT_EQ(fs::status(scratch.path("state/penstock")).permissions(), fs::perms{0700});
  EXPECT_EQ(fs::status(scratch.path("state/penstock/ca.key")).permissions(), fs::perms{0600});
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.path("state/penstock")), {}), 2);
}

TEST_F(OwnCa, IsTheSameForAllThatStartAtOnce) {
  std::vector<std::string> seen(8);
  {
    std::vector<std::jthread> starts;
    starts.reserve(seen.size());
    for (auto& pem : seen) starts.emplace_back([&] { pem = outcome(load_or_create("state")); });
  }
  EXPECT_THAT(seen, Each(AllOf(StartsWith("-----BEGIN CERTIFICATE"), content("state/ca.pem"))));
}

TEST_F(OwnCa, HalfAPairIsAnErrorAndIsLeftAlone) {
  for (const auto& [lost, kept] : {std::pair("ca.pem", "ca.key"), std::pair("ca.key", "ca.pem")}) {
    ASSERT_TRUE(load_or_create());
    const auto before = content(kept);
    fs::remove(scratch.path(lost));
    EXPECT_THAT(outcome(load_or_create()), AllOf(HasSubstr(std::string(lost) + " is missing"), HasSubstr("delete")));
    EXPECT_EQ(content(kept), before);
    fs::remove(scratch.path(kept));
  }
}

TEST_F(OwnCa, SurvivesACrashWhileBeingMade) {
  scratch.write("ca.pem.new", "staged before there was a key");
  const auto pem = outcome(load_or_create());
  ASSERT_THAT(pem, StartsWith("-----BEGIN CERTIFICATE"));
  fs::rename(scratch.path("ca.pem"), scratch.path("ca.pem.new"));
  EXPECT_EQ(outcome(load_or_create()), pem);
}

TEST_F(OwnCa, IsRenewedOnlyInItsLastYear) {
  const auto first = load_or_create();
  clock.advance(std::chrono::days(3650 - 366));
  EXPECT_EQ(load_or_create()->pem(), first->pem());
  for (const int days : {2, 4000}) {
    clock.advance(std::chrono::days(days));
    const auto renewed = load_or_create();
    EXPECT_THAT(renewed->warning(), HasSubstr("has been renewed"));
    EXPECT_GT(renewed->not_after(), clock.wall_time() + std::chrono::days(3600));
    EXPECT_EQ(load_or_create()->pem(), renewed->pem());
  }
}

TEST_F(OperatorCa, MayBeOfAnyUsualKind) {
  for (const std::string& options :
       std::vector<std::string>{"-newkey rsa:2048", "-newkey ec -pkeyopt ec_paramgen_curve:P-384", "-newkey ed25519",
                                p256 + " -days 2000000", p256 + " -addext subjectKeyIdentifier=0102030405",
                                p256 + " -addext extendedKeyUsage=serverAuth",
                                p256 + " -addext 'nameConstraints=critical,permitted;DNS:ok.test'"}) {
    make("ca", options + ca_extensions);
    const auto authority = load();
    ASSERT_TRUE(authority) << options << '\n' << outcome(authority);
    EXPECT_EQ(authority->warning(), "") << options;
    LeafCache cache(*authority, clock);
    const auto handshake = connect(cache, "api.ok.test");
    EXPECT_EQ(handshake.verdict, "ok") << options;
    EXPECT_EQ(handshake.certificates_sent, 1) << options;
  }
}

TEST_F(OperatorCa, AnIntermediateIsSentWithItsChainInAnyOrderOfTheFile) {
  make("root");
  make("middle", p256 + ca_extensions + " -days 2 -CA root.pem -CAkey root.key");
  make("ca", p256 + ca_extensions + " -CA middle.pem -CAkey middle.key");
  for (const std::string& file :
       {content("ca.pem") + content("middle.pem"), content("root.pem") + content("middle.pem") + content("ca.pem")}) {
    scratch.write("chain.pem", file);
    const auto authority = load("chain.pem");
    ASSERT_EQ(outcome(authority), file);
    EXPECT_EQ(authority->warning(), "");
    LeafCache cache(*authority, clock);
    const auto handshake = connect(cache, "ok.test", "root.pem");
    ASSERT_EQ(handshake.verdict, "ok");
    EXPECT_EQ(handshake.certificates_sent, 3);
    EXPECT_LE(date_of(X509_get0_notAfter(handshake.leaf.get())), clock.wall_time() + std::chrono::days(2));
  }
  clock.advance(std::chrono::days(3));
  EXPECT_THAT(outcome(load("chain.pem")), AllOf(HasSubstr("a certificate above the CA"), HasSubstr("expired on")));
}

// A strict verifier holds the missing identifier against the CA itself, which no leaf can make up for.
TEST_F(OperatorCa, WithNoKeyIdentifierGetsAWarningAndCompleteLeaves) {
  make("ca", p256 + ca_extensions + " -addext subjectKeyIdentifier=none -addext authorityKeyIdentifier=none");
  const auto authority = load();
  ASSERT_TRUE(authority) << outcome(authority);
  EXPECT_THAT(authority->warning(), HasSubstr("Subject Key Identifier"));
  LeafCache cache(*authority, clock);
  EXPECT_EQ(connect(cache, "ok.test", "ca.pem", 0).verdict, "ok");

  openssl("req -x509 -config empty.cnf -key ca.key -subj /CN=ca -out reissued.pem" + ca_extensions);
  EXPECT_EQ(connect(cache, "ok.test", "reissued.pem").verdict, "ok");
}

TEST_F(OperatorCa, AnUnusableCertificateIsRefusedWithTheFix) {
  const std::pair<std::string, const char*> cases[] = {
      {p256, "basicConstraints=critical,CA:TRUE"},
      {p256 + " -addext basicConstraints=CA:FALSE", "is not a CA"},
      {p256 + ca_flag, "keyUsage=critical,keyCertSign"},
      {p256 + ca_flag + " -addext keyUsage=digitalSignature", "keyUsage=critical,keyCertSign"},
      {p256 + ca_extensions + " -addext extendedKeyUsage=clientAuth", "serverAuth"},
      {p256 + ca_extensions + " -addext 1.2.3.4=critical,DER:0500", "unhandled critical extension"},
      {"-newkey rsa:1024" + ca_extensions, "at least 2048 bits"},
  };
  for (const auto& [options, fix] : cases) {
    make("ca", options);
    EXPECT_THAT(outcome(load()), AllOf(HasSubstr(scratch.path("ca.pem")), HasSubstr(fix))) << options;
  }
}

TEST_F(OperatorCa, IsRefusedOutsideItsValidity) {
  make("ca");
  clock.advance(std::chrono::days(-1));
  EXPECT_THAT(outcome(load()), HasSubstr("is not valid until"));
  clock.advance(std::chrono::days(32));
  EXPECT_THAT(outcome(load()), HasSubstr("expired on"));
}

TEST_F(OperatorCa, WrongFilesAreRefusedWithTheFix) {
  make("ca");
  make("other");
  openssl("pkey -in ca.key -aes128 -passout pass:passphrase -out locked.key");
  openssl("ec -in ca.key -aes128 -passout pass:passphrase -out locked-old.key");
  openssl("x509 -in ca.pem -outform DER -out ca.der");
  scratch.write("empty", "");
  scratch.write("cut.pem", content("ca.pem") + content("other.pem").substr(0, 200));
  EXPECT_THAT(outcome(load("ca.pem", "other.key")), HasSubstr("does not match"));
  EXPECT_THAT(outcome(load("ca.pem", "locked.key")), HasSubstr("is encrypted; remove the passphrase"));
  EXPECT_THAT(outcome(load("ca.pem", "locked-old.key")), HasSubstr("is encrypted; remove the passphrase"));
  EXPECT_THAT(outcome(load("ca.pem", "ca.pem")), HasSubstr("holds no PEM private key"));
  EXPECT_THAT(outcome(load("ca.der")), HasSubstr("-inform DER"));
  EXPECT_THAT(outcome(load("empty")), HasSubstr("holds no PEM certificate"));
  EXPECT_THAT(outcome(load("cut.pem")), HasSubstr("damaged certificate"));
  EXPECT_THAT(outcome(load("none.pem")), HasSubstr("none.pem: No such file"));
}

TEST_F(Trust, AKeyBesideTheCertificateNeverComesOut) {
  make("ca");
  std::string saved_on_windows = "\xef\xbb\xbf";
  for (const char c : content("ca.pem") + content("ca.key")) saved_on_windows += c == '\n' ? "\r\n" : std::string(1, c);
  for (const std::string& file : {content("ca.key") + content("ca.pem"), saved_on_windows}) {
    scratch.write("both.pem", file);
    EXPECT_EQ(outcome(load("both.pem", "both.pem")), content("ca.pem"));
  }
}

TEST_F(Trust, TheBundleIsTheSystemsRootsAndThenTheCaOnce) {
  make("ca");
  make("root");
  const testing::ScopedVariable roots("SSL_CERT_FILE",
                                      scratch.write("roots.pem", content("root.key") + content("root.pem")));
  const auto bundle = trust_bundle_pem(content("ca.pem"));
  EXPECT_EQ(bundle, content("root.pem") + content("ca.pem"));
  scratch.write("roots.pem", bundle);
  EXPECT_EQ(trust_bundle_pem(content("ca.pem")), bundle);
}

}  // namespace
}  // namespace penstock::certs
