#include <thread>

#include "tests/certs/fixture.hpp"

namespace penstock::certs {
namespace {

using std::chrono::days;
using Leaves = CertsTest;

std::shared_ptr<const Leaf> leaf(LeafCache& cache, std::string_view name) {
  return *cache.leaf_for(*Host::parse(name));
}

TEST_F(Leaves, PassAStrictClientForEveryKindOfHost) {
  LeafCache cache(*load_or_create(), clock);
  const std::string label(59, 'a');
  const std::string longest = label + '.' + label + '.' + label + '.' + label + ".aaaaaaaa.test";
  for (const std::string& name :
       std::vector<std::string>{"ok.test", "localhost", "a_b.test", "xn--bcher-kva.test", label + ".test",
                                label + "a.test", longest, "192.0.2.1", "2001:db8::1"}) {
    EXPECT_EQ(connect(cache, name).verdict, "ok") << name;
  }
}

TEST_F(Leaves, PassOpensslVerifyAndShareOnlyTheirKey) {
  LeafCache cache(*load_or_create(), clock);
  const auto a = connect(cache, "a.test").leaf;
  const auto b = connect(cache, "b.test").leaf;
  scratch.write("leaf.pem", *to_pem({&a, 1}));
  openssl("verify -x509_strict -purpose sslserver -verify_hostname a.test -CAfile ca.pem leaf.pem");
  EXPECT_EQ(X509_check_host(a.get(), "b.test", 0, 0, nullptr), 0);
  EXPECT_EQ(X509_check_ca(a.get()), 0);
  EXPECT_NE(ASN1_INTEGER_cmp(X509_get0_serialNumber(a.get()), X509_get0_serialNumber(b.get())), 0);
  EXPECT_EQ(EVP_PKEY_eq(X509_get0_pubkey(a.get()), X509_get0_pubkey(b.get())), 1);
}

TEST_F(Leaves, AreRenewedBeforeTheyExpireAndWhenTheClockIsSetBack) {
  LeafCache cache(*load_or_create(), clock);
  const auto first = leaf(cache, "ok.test");
  clock.advance(days(2));
  EXPECT_EQ(leaf(cache, "ok.test"), first);
  clock.advance(days(1));
  EXPECT_NE(leaf(cache, "ok.test"), first);
  clock.advance(days(100));
  EXPECT_EQ(connect(cache, "ok.test").verdict, "ok");
  clock.advance(days(-50));
  EXPECT_EQ(connect(cache, "ok.test").verdict, "ok");
}

TEST_F(Leaves, NeverOutliveTheCa) {
  make("ca", p256 + ca_extensions + " -days 2");
  LeafCache cache(*load(), clock);
  const auto ca = read_certificates(scratch.path("ca.pem"));
  EXPECT_EQ(date_of(X509_get0_notAfter(connect(cache, "ok.test").leaf.get())),
            date_of(X509_get0_notAfter(ca->front().get())));
  const auto first = leaf(cache, "ok.test");
  clock.advance(std::chrono::hours(47));
  EXPECT_EQ(leaf(cache, "ok.test"), first);
  clock.advance(std::chrono::hours(2));
  EXPECT_THAT(connect(cache, "ok.test").verdict, ::testing::HasSubstr("the CA expired on"));
}

TEST_F(Leaves, BelongToTheirOwnCa) {
  LeafCache old_cache(*load_or_create("old"), clock);
  LeafCache new_cache(*load_or_create("new"), clock);
  EXPECT_EQ(connect(old_cache, "ok.test", "new/ca.pem").verdict, "unable to get local issuer certificate");
  EXPECT_EQ(connect(new_cache, "ok.test", "new/ca.pem").verdict, "ok");
}

TEST_F(Leaves, TheLeastRecentlyUsedMakesRoom) {
  LeafCache cache(*load_or_create(), clock, 2);
  const auto a = leaf(cache, "a.test");
  const std::weak_ptr b = leaf(cache, "b.test");
  EXPECT_EQ(leaf(cache, "a.test"), a);
  EXPECT_FALSE(b.expired());
  leaf(cache, "c.test");
  EXPECT_TRUE(b.expired());
  EXPECT_EQ(leaf(cache, "a.test"), a);
}

TEST_F(Leaves, AreMintedAndEvictedOnManyThreadsAtOnce) {
  LeafCache cache(*load_or_create(), clock, 3);
  std::array<std::jthread, 4> workers;
  for (auto& worker : workers) {
    worker = std::jthread([&] {
      for (int i = 0; i < 20; ++i) EXPECT_EQ(connect(cache, "h" + std::to_string(i % 5) + ".test").verdict, "ok");
    });
  }
}

}  // namespace
}  // namespace penstock::certs
