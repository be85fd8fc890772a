#include "proxy/server/census.hpp"

#include <vector>

#include <gtest/gtest.h>

namespace penstock::server {
namespace {

const IpAddress one = *IpAddress::parse("127.0.0.1");
const IpAddress two = *IpAddress::parse("127.0.0.2");

TEST(Census, OneClientAtItsLimitLeavesRoomForAnother) {
  Census census(2, 1);
  auto first = census.enter(one);
  EXPECT_FALSE(first->refusal());
  EXPECT_EQ(census.enter(one)->refusal()->reason, Reason::overloaded);
  const auto second = census.enter(two);
  EXPECT_FALSE(second->refusal());
  EXPECT_TRUE(census.enter(*IpAddress::parse("::1"))->refusal());
  first.reset();
  EXPECT_FALSE(census.enter(one)->refusal());
}

TEST(Census, EvenRefusalsAreBounded) {
  Census census(1, 1);
  std::vector<std::shared_ptr<const Census::Seat>> seats;
  while (auto seat = census.enter(one)) seats.push_back(seat);
  EXPECT_EQ(seats.size(), 1 + Census::max_turned_away);
  seats.pop_back();
  EXPECT_TRUE(census.enter(one));
}

}  // namespace
}  // namespace penstock::server
