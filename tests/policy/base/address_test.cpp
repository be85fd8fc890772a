#include <gmock/gmock.h>

#include "policy/base/address_class.hpp"
#include "policy/base/host.hpp"

namespace penstock {
namespace {

using namespace std::literals;
using ::testing::HasSubstr;
using Pairs = std::initializer_list<std::pair<std::string_view, std::string_view>>;

template <class T>
std::string outcome(const Result<T>& result) {
  return result ? result->to_string() : "error: " + result.error().message;
}

std::string outcome(const Result<Host>& host) { return host ? host->text() : "error: " + host.error().message; }

IpAddress ip(std::string_view text) { return IpAddress::parse(text).value(); }

void expect_class(AddressClass kind, std::initializer_list<std::string_view> addresses) {
  for (const auto text : addresses) EXPECT_EQ(classify(ip(text)), kind) << text;
}

TEST(IpAddress, HasOneCanonicalForm) {
  for (const auto& [text, canonical] : Pairs{{"0.0.0.0", "0.0.0.0"},
                                             {"255.255.255.255", "255.255.255.255"},
                                             {"2001:DB8:0:0:0:0:0:01", "2001:db8::1"},
                                             {"::ffff:10.0.0.1", "10.0.0.1"},
                                             {"::ffff:a00:1", "10.0.0.1"}}) {
    EXPECT_EQ(ip(text).to_string(), canonical);
  }
  EXPECT_EQ(ip("::ffff:10.0.0.1"), ip("10.0.0.1"));
  EXPECT_NE(ip("::"), ip("0.0.0.0"));
  EXPECT_TRUE(ip("::").is_unspecified());
  EXPECT_FALSE(ip("::1").is_unspecified());
  EXPECT_TRUE(ip("127.9.9.9").is_loopback() && ip("::1").is_loopback());
  EXPECT_FALSE(ip("7f00::1").is_loopback());
}

TEST(IpAddress, RefusesOtherSpellings) {
  for (const auto text : {""sv, "1.2.3"sv, "010.0.0.1"sv, "256.0.0.1"sv, "0x7f.0.0.1"sv, "1.2.3.4 "sv, "1.2.3.4\0x"sv,
                          "[::1]"sv, "fe80::1%eth0"sv, "1::2::3"sv}) {
    EXPECT_FALSE(IpAddress::parse(text)) << text;
  }
  EXPECT_FALSE(IpAddress::parse(std::string(100, '1')));
}

TEST(Endpoint, IsAnAddressAndAPort) {
  for (const auto* text : {"127.0.0.1:3128", "[::1]:65535", "0.0.0.0:0"})
    EXPECT_EQ(outcome(Endpoint::parse(text)), text);
  for (const auto* text :
       {"", "3128", ":3128", "localhost:3128", "127.0.0.1", "127.0.0.1:", "::1:80", "[1.2.3.4]:80"}) {
    EXPECT_THAT(outcome(Endpoint::parse(text)), HasSubstr("write it as")) << text;
  }
  EXPECT_THAT(outcome(Endpoint::parse("127.0.0.1:65536")), HasSubstr("above 65535"));
}

TEST(Cidr, ParsesOrGivesTheFix) {
  for (const auto& [text, canonical] : Pairs{{"10.0.0.0/8", "10.0.0.0/8"},
                                             {"10.1.2.3", "10.1.2.3/32"},
                                             {"::/0", "::/0"},
                                             {"FD00::1", "fd00::1/128"},
                                             {"::ffff:10.0.0.0/104", "10.0.0.0/8"}}) {
    EXPECT_EQ(outcome(Cidr::parse(text)), canonical);
  }
  for (const auto& [text, fix] : Pairs{{"10.1.2.3/8", "write 10.0.0.0/8 for the range, or 10.1.2.3 for"},
                                       {"172.31.0.0/12", "write 172.16.0.0/12"},
                                       {"fd00::1/8", "write fd00::/8"},
                                       {"10.0.0.0/33", "from 0 to 32"},
                                       {"10.0.0.0/", "from 0 to 32"},
                                       {"::/129", "from 0 to 128"},
                                       {"::ffff:10.0.0.0/8", "from 96 to 128"},
                                       {"10/8", "such as 10.0.0.0/8"}}) {
    EXPECT_THAT(outcome(Cidr::parse(text)), HasSubstr(fix));
  }
}

TEST(Cidr, ContainsOnlyItsOwnFamilyAndPrefix) {
  const Cidr range = *Cidr::parse("172.16.0.0/12");
  for (const auto* text : {"172.16.0.0", "172.31.255.255", "::ffff:172.20.0.1"})
    EXPECT_TRUE(range.contains(ip(text))) << text;
  for (const auto* text : {"172.15.255.255", "172.32.0.0", "ac10::"}) EXPECT_FALSE(range.contains(ip(text))) << text;
  EXPECT_TRUE(Cidr::parse("0.0.0.0/0")->contains(ip("192.0.2.1")));
  EXPECT_FALSE(Cidr::parse("::/0")->contains(ip("192.0.2.1")));
}

TEST(Classify, GlobalUnicastReachesTheEdgesOfTheSpecialRanges) {
  expect_class(AddressClass::global, {"1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0",
                                      "172.15.255.255", "172.32.0.0", "168.63.129.17", "198.17.255.255", "198.20.0.0",
                                      "223.255.255.255", "2001:200::1", "2606:4700::1", "64:ff9b::b00:1"});
}

TEST(Classify, SpecialPurposeRangesAreNotPublic) {
  expect_class(AddressClass::non_public,
               {"10.0.0.1",    "100.64.0.1",     "127.0.0.1",    "172.31.0.1",  "192.0.0.8", "192.0.2.1", "192.88.99.1",
                "192.168.0.1", "198.19.255.255", "198.51.100.1", "203.0.113.1", "240.0.0.1", "::1",       "100::1",
                "2001:2::1",   "2001:db8::1",    "3fff::1",      "5f00::1",     "fc00::1",   "fec0::1"});
}

TEST(Classify, MetadataLinkLocalAndMulticastAreForbidden) {
  expect_class(AddressClass::forbidden, {"0.0.0.0",
                                         "0.1.2.3",
                                         "169.254.169.254",
                                         "169.254.170.2",
                                         "168.63.129.16",
                                         "100.100.100.200",
                                         "192.0.0.192",
                                         "224.0.0.1",
                                         "255.255.255.255",
                                         "::",
                                         "fe80::1",
                                         "febf::1",
                                         "ff02::1",
                                         "fd00:ec2::254",
                                         "fd00:ec2::23",
                                         "fd20:ce::254",
                                         "fd00:c1::a9fe:a9fe",
                                         "fd00:100::100:200",
                                         "fd00:a9fe:a9fe::1",
                                         "fd00:42::42"});
}

TEST(Classify, AnEmbeddedAddressGainsNothing) {
  expect_class(AddressClass::non_public,
               {"::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::10.0.0.1", "2002:b00:1::", "64:ff9b:1::b00:1"});
  expect_class(AddressClass::forbidden, {"::ffff:169.254.169.254", "::169.254.169.254", "::ffff:0:a9fe:a9fe",
                                         "64:ff9b::a9fe:a9fe", "64:ff9b::a83f:8110", "64:ff9b:1::a9fe:a9fe",
                                         "2002:a9fe:a9fe::", "2001:0:b00:1::5601:5601", "2001:0:a9fe:a9fe::f4ff:fffe"});
}

TEST(Host, HasOneCanonicalForm) {
  for (const auto& [text, canonical] : Pairs{{"API.Ok.Test.", "api.ok.test"},
                                             {"localhost", "localhost"},
                                             {"_a.b-.test", "_a.b-.test"},
                                             {"1.2.3.test", "1.2.3.test"},
                                             {"node1", "node1"},
                                             {"a.0xg", "a.0xg"},
                                             {"[2001:DB8::1]", "2001:db8::1"},
                                             {"::ffff:10.0.0.1", "10.0.0.1"}}) {
    EXPECT_EQ(outcome(Host::parse(text)), canonical);
  }
  EXPECT_EQ(Host::parse("10.0.0.1")->address(), ip("10.0.0.1"));
  EXPECT_FALSE(Host::parse("ok.test")->address());
}

TEST(Host, RefusesWhatAnotherParserWouldReadDifferently) {
  for (const auto text : {""sv,
                          "."sv,
                          ".ok.test"sv,
                          "a..test"sv,
                          "ok.test.."sv,
                          "evil.test\0.ok.test"sv,
                          "a\r.ok.test"sv,
                          "a\n.ok.test"sv,
                          "a .ok.test"sv,
                          "a%2e.ok.test"sv,
                          "*.ok.test"sv,
                          "a/.ok.test"sv,
                          "a\\.ok.test"sv,
                          "a,b.test"sv,
                          "ok.test:443"sv,
                          "bücher.test"sv,
                          "0x7f.1"sv,
                          "2130706433"sv,
                          "0X7F000001"sv,
                          "127.1"sv,
                          "0177.0.0.1"sv,
                          "127.0.0.1."sv,
                          "a.0x"sv,
                          "[1.2.3.4]"sv,
                          "[::1"sv,
                          "[fe80::1%25lo]"sv}) {
    const auto host = Host::parse(text);
    ASSERT_FALSE(host) << text;
    EXPECT_EQ(host.error().reason, Reason::bad_request);
    EXPECT_EQ(host.error().message.find_first_of("\0\r\n"sv), std::string::npos);
  }
}

TEST(Host, KeepsToTheLengthsOfDns) {
  const std::string label(63, 'a');
  const std::string longest = label + '.' + label + '.' + label + '.' + label.substr(2);
  EXPECT_EQ(outcome(Host::parse(longest + '.')), longest);
  EXPECT_THAT(outcome(Host::parse(longest + 'a')), HasSubstr("longer than 253"));
  EXPECT_THAT(outcome(Host::parse(label + "a.test")), HasSubstr("longer than 63"));
  EXPECT_EQ(outcome(Host::parse(std::string(60000, 'a'))), "error: the host is longer than 253 characters");
}

TEST(Host, TypedNamesMayBeInternational) {
  EXPECT_EQ(outcome(Host::parse_typed("BÜCHER.test")), "xn--bcher-kva.test");
  EXPECT_EQ(outcome(Host::parse_typed("faß.test")), "xn--fa-hia.test");
  EXPECT_EQ(outcome(Host::parse_typed("My_Host.test")), "my_host.test");
  for (const auto text : {"\xff.test"sv, "ü.test\0.ok.test"sv, "ü b.test"sv, "ü.test/path"sv}) {
    EXPECT_THAT(outcome(Host::parse_typed(text)), ::testing::StartsWith("error")) << text;
  }
}

TEST(Authority, TakesTheDefaultPortOnlyWhereNoneIsWritten) {
  for (const auto& [text, canonical] : Pairs{{"OK.test", "ok.test:443"},
                                             {"ok.test:", "ok.test:443"},
                                             {"ok.test.:9999", "ok.test:9999"},
                                             {"[::1]", "[::1]:443"},
                                             {"[::1]:80", "[::1]:80"},
                                             {"10.0.0.1:65535", "10.0.0.1:65535"}}) {
    EXPECT_EQ(outcome(Authority::parse(text, 443)), canonical);
  }
  EXPECT_THAT(outcome(Authority::parse("ok.test", std::nullopt)), HasSubstr("needs a port"));
  for (const auto* text : {"", ":80", "ok.test:0", "ok.test:65616", "ok.test:+80", "ok.test:80 ", "ok.test:80:80",
                           "::1", "[::1]80", "[::1:80", "[ok.test]:80"}) {
    EXPECT_FALSE(Authority::parse(text, 443)) << text;
  }
  EXPECT_EQ(outcome(Authority::parse("me:password@ok.test", 443)), "error: a host may not carry a user name");
}

}  // namespace
}  // namespace penstock
