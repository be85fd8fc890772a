#include <set>

#include <gtest/gtest.h>

#include "proxy/dns/message.hpp"
#include "proxy/dns/name_table.hpp"
#include "tests/support/manual_clock.hpp"

namespace penstock::dns {
namespace {

using namespace std::string_literals;

std::string label(const std::string& text) { return static_cast<char>(text.size()) + text; }

std::string query(const std::string& labels, const std::string& additional = "", char additionals = 0) {
  return "id\1\0\0\1\0\0\0\0\0"s + additionals + labels + "\0\0\1\0\1"s + additional;
}

std::string opt(char version) { return "\0\0\x29\4\xd0\0"s + version + "\0\0\0\0"s; }

TEST(DnsMessage, EachQueryGetsItsCode) {
  const std::string name = label("a") + label("test");
  const std::string three = label(std::string(63, 'a')) + label(std::string(63, 'b')) + label(std::string(63, 'c'));
  const std::vector<std::pair<std::string, Code>> cases{
      {query(name), Code::no_error},
      {query(""), Code::no_error},
      {query(three + label(std::string(61, 'd'))), Code::no_error},
      {query(name, opt(0), 1), Code::no_error},
      {query(name, opt(1), 1), Code::bad_version},
      {query(label("a.test")), Code::no_such_name},
      {query(label("a\0b"s)), Code::no_such_name},
      {query(label("10") + label("0") + label("0") + label("1")), Code::no_such_name},
      {query(three + label(std::string(62, 'd'))), Code::format_error},
      {query(label(std::string(64, 'a'))), Code::format_error},
      {query("\xc0\x0c"), Code::format_error},
      {query(name, "x"), Code::format_error},
      {query(name, "", 1), Code::format_error},
      {query(name, opt(0) + opt(0), 2), Code::format_error},
      {query(name).replace(5, 1, "\2"), Code::format_error},
      {query(name).replace(2, 1, "("), Code::not_implemented},
  };
  for (const auto& [bytes, code] : cases) {
    EXPECT_EQ(parse_query(bytes)->code, code) << ::testing::PrintToString(bytes);
  }
}

TEST(DnsMessage, ACutQueryNamesNothingAndAResponseIsIgnored) {
  const std::string whole = query(label("test"), opt(0), 1);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const std::optional<Query> cut = parse_query(std::string_view(whole).substr(0, size));
    EXPECT_TRUE(size < 12 ? !cut : cut->code == Code::format_error && !cut->name) << size;
  }
  EXPECT_FALSE(parse_query(write_reply(*parse_query(whole), std::nullopt)));
}

TEST(DnsMessage, TheReplyKeepsTheCaseOfTheQuestion) {
  const std::string bytes = query(label("TeSt"));
  EXPECT_EQ(parse_query(bytes)->name->text(), "test");
  EXPECT_EQ(write_reply(*parse_query(bytes), IpAddress::parse("198.18.0.2")),
            "id\x81\x80\0\1\0\1\0\0\0\0\4TeSt\0\0\1\0\1\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\xc6\x12\0\2"s);
}

class Names : public ::testing::Test {
 protected:
  static IpAddress address_of(int client) { return *IpAddress::parse("127.0.0." + std::to_string(client)); }
  static Host host_of(std::size_t name) { return *Host::parse("n" + std::to_string(name)); }
  IpAddress ask(int client, std::size_t name) { return table.address_for(address_of(client), host_of(name)); }
  std::string name_at(int client, const IpAddress& address, bool trusts_others = false) {
    const auto name = table.meaning_of(address, address_of(client), [=](const IpAddress&) { return trusts_others; });
    return name ? name->text() : "";
  }
  void fill(int client, std::size_t count) {
    for (std::size_t name = 0; name < count; ++name) ask(client, name);
  }

  testing::ManualClock clock;
  NameTable table{*Cidr::parse("198.18.0.0/24"), clock};
};

TEST_F(Names, AFloodCostsOnlyTheFlooderItsNames) {
  const IpAddress kept = ask(1, 0);
  const IpAddress lost = ask(2, 0);
  clock.advance(2 * NameTable::stale_after);
  fill(2, 2000);
  EXPECT_NE(name_at(2, lost), "n0");
  EXPECT_EQ(name_at(1, kept), "n0");
  EXPECT_EQ(ask(1, 0), kept);
}

TEST_F(Names, AnAddressDoesNotDependOnTheOrderOfLookups) {
  NameTable other{*Cidr::parse("198.18.0.0/24"), clock};
  other.address_for(address_of(1), host_of(2));
  EXPECT_EQ(ask(1, 1), other.address_for(address_of(1), host_of(1)));
  EXPECT_EQ(ask(2, 2), other.address_for(address_of(1), host_of(2)));
}

TEST_F(Names, PinnedNamesHaveAddressesThatNoOtherNameGets) {
  std::vector<Host> pinned;
  pinned.reserve(40);
  for (std::size_t name = 0; name < 40; ++name) pinned.push_back(host_of(name));
  table.pin(pinned);
  NameTable restarted{*Cidr::parse("198.18.0.0/24"), clock};
  restarted.pin({pinned.rbegin(), pinned.rend()});
  std::set<IpAddress> taken;
  for (const Host& name : pinned) {
    const IpAddress address = restarted.address_for(address_of(1), name);
    EXPECT_EQ(name_at(2, address), name.text());
    taken.insert(address);
  }
  EXPECT_EQ(taken.size(), pinned.size());
  for (std::size_t name = 100; name < 2000; ++name) ASSERT_FALSE(taken.contains(ask(1, name)));
}

TEST_F(Names, AnotherAskersNameCountsOnlyIfItIsTrustedAndUndisputed) {
  const IpAddress address = ask(1, 0);
  EXPECT_EQ(name_at(3, address), "");
  EXPECT_EQ(name_at(3, address, true), "n0");
  for (std::size_t name = 1; ask(2, name) != address;) ++name;
  EXPECT_EQ(name_at(3, address, true), "");
  EXPECT_EQ(name_at(1, address, true), "n0");
}

TEST_F(Names, ConnectingKeepsANameAlive) {
  const IpAddress used = ask(1, 5000);
  for (std::size_t name = 0; name < 500; ++name) {
    ask(1, name);
    ASSERT_EQ(name_at(1, used), "n5000");
  }
}

TEST_F(Names, AFullTableTakesFromTheRichestUnlessANameIsStale) {
  const IpAddress modest = ask(1, 0);
  const IpAddress stale = ask(1, 1);
  for (int client = 2; client < 12; ++client) fill(client, table.share());
  EXPECT_EQ(name_at(1, modest), "n0");
  clock.advance(NameTable::stale_after);
  EXPECT_EQ(name_at(20, ask(20, 7)), "n7");
  EXPECT_EQ(name_at(1, stale), "");
}

}  // namespace
}  // namespace penstock::dns
