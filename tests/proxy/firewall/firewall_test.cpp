#include "proxy/firewall/firewall.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/policy/loaded.hpp"

namespace penstock::firewall {
namespace {

using policy::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

policy::Policy listening(const std::string& listeners, const std::string& tools = "{default: {}}") {
  return policy::loaded("{version: 1, tools: " + tools + ", server: {listen: [" + listeners + "]}}");
}

policy::Policy on_a_subnet(const std::string& tools = "{default: {}}") {
  return listening("{address: '192.0.2.1:1', mode: transparent, from: 192.0.2.0/24}", tools);
}

TEST(Firewall, TheNarrowestFromGetsAClient) {
  const auto policy = listening(
      "{address: '192.0.2.1:1', mode: transparent, from: 192.0.2.0/24},"
      "{address: '0.0.0.0:2', mode: transparent, from: [192.0.2.9, '2001:db8::/32']}");
  const Ruleset rules = must(gateway_rules(policy, {"a*"}));
  EXPECT_THAT(nftables_script(rules),
              HasSubstr("iifname \"a*\" ip saddr 192.0.2.9 meta l4proto tcp redirect to :2\n"
                        "    iifname \"a*\" ip saddr 192.0.2.0/24 meta l4proto tcp dnat ip to 192.0.2.1:1\n"));
  EXPECT_THAT(iptables_script(rules, Family::v4, ""),
              HasSubstr("-A PENSTOCK-PREROUTING -s 192.0.2.9/32 -i a+ -p tcp -j REDIRECT --to-ports 2\n"));
  EXPECT_THAT(iptables_script(rules, Family::v6, ""), Not(HasSubstr("-p tcp")));
}

TEST(Firewall, ReadsANewerListingOfTheSpoofingRule) {
  const Ruleset rules = must(gateway_rules(on_a_subnet(), {"a*"}));
  std::string listing = nftables_script(rules);
  listing.erase(0, listing.rfind("table inet"));
  listing.replace(listing.find("oif missing"), 3, "check");
  EXPECT_THAT(nftables_differences(rules, listing), IsEmpty());
}

TEST(Firewall, RefusesWhatItCannotSpell) {
  for (const char* name : {"", "*", "a b", "a\" accept", "a\n", "a+", "a*b", "-a", "sixteen-letters0", "lo", "l*"}) {
    EXPECT_FALSE(gateway_rules(on_a_subnet(), {"good", name})) << name;
  }
  EXPECT_THAT(sidecar_rules(listening("{address: '127.0.0.1:0'}"), 1).error().message, HasSubstr("replace port 0"));
}

TEST(Firewall, NeverExemptsAToolsUid) {
  const auto policy = on_a_subnet("{coder: {match: {uid: 1000}}}");
  EXPECT_FALSE(sidecar_rules(policy, 1000));
  EXPECT_TRUE(sidecar_rules(policy, 1001));
}

TEST(Firewall, IptablesShutsBeforeItDiverts) {
  const std::string script = iptables_script(must(sidecar_rules(on_a_subnet(), 7)), Family::v4, "");
  EXPECT_TRUE(script.starts_with("*mangle\n"));
  EXPECT_THAT(script, HasSubstr("-j DROP\n-I POSTROUTING 1 -j PENSTOCK-POSTROUTING\nCOMMIT\n*filter\n"));
}

TEST(Firewall, IptablesRemovesOnlyOurs) {
  const char* saved =
      "*nat\n:OUTPUT ACCEPT [0:0]\nCOMMIT\n*filter\n:THEIRS - [0:0]\n:PENSTOCK-INPUT - [0:0]\n-A INPUT -j THEIRS\n"
      "-A INPUT -j PENSTOCK-INPUT\n-A THEIRS\n-A PENSTOCK-INPUT -j DROP\nCOMMIT\n";
  EXPECT_EQ(iptables_script({}, Family::v4, saved),
            "*filter\n:PENSTOCK-INPUT - [0:0]\n-D INPUT -j PENSTOCK-INPUT\n-X PENSTOCK-INPUT\nCOMMIT\n");
}

TEST(Firewall, ComparesContentThenOrder) {
  EXPECT_THAT(compare({"a", "b"}, {"a", "b"}), IsEmpty());
  EXPECT_THAT(compare({"a", "b"}, {"a", "a"}), ElementsAre("missing: b", "unexpected: a"));
  EXPECT_THAT(compare({"a", "b"}, {"b", "a"}), ElementsAre("out of order: b"));
}

TEST(Firewall, ABridgeIsOneTool) {
  const char* links =
      "2: br0: <UP> mtu 1500 \\    bridge forward_delay 1500\n"
      "3: a@if2: <UP> master br0 state UP \\    veth \\    bridge_slave isolated off\n"
      "4: b@if2: <UP> master br0 state UP \\    veth \\    bridge_slave isolated on\n"
      "5: routed@if2: <UP> mtu 1500 \\    veth\n";
  const char* addresses = "2: br0    inet 192.0.2.1/24 scope global\n5: routed    inet 198.51.100.1/24 scope global\n";
  const auto by_source = [&](const std::string& source) {
    return survey_links(on_a_subnet("{t: {match: {source: " + source + "}}}"), {"br0", "routed"}, links, addresses);
  };
  for (const char* source : {"192.0.2.0/24", "192.0.0.0/16", "198.51.100.2"}) {
    EXPECT_THAT(must(by_source(source)).open_ports, ElementsAre("a")) << source;
  }
  for (const char* source : {"192.0.2.2", "192.0.2.128/25"}) EXPECT_FALSE(by_source(source)) << source;
  EXPECT_FALSE(survey_links(on_a_subnet(), {"a*"}, links, addresses));
  EXPECT_THAT(must(survey_links(on_a_subnet(), {"routed", "later"}, links, addresses)).warnings,
              ElementsAre(HasSubstr("no interface later")));
}

}  // namespace
}  // namespace penstock::firewall
