#include "proxy/server/connection_limiter.hpp"

#include <vector>

#include <gtest/gtest.h>

namespace penstock::server {
namespace {

const IpAddress one = *IpAddress::parse("127.0.0.1");
const IpAddress two = *IpAddress::parse("127.0.0.2");

TEST(ConnectionLimiter, OneClientAtItsLimitLeavesRoomForAnother) {
  ConnectionLimiter limiter(2, 1);
  auto first = limiter.enter(one);
  EXPECT_FALSE(first->refusal());
  EXPECT_EQ(limiter.enter(one)->refusal()->reason, Reason::overloaded);
  const auto second = limiter.enter(two);
  EXPECT_FALSE(second->refusal());
  EXPECT_TRUE(limiter.enter(*IpAddress::parse("::1"))->refusal());
  first.reset();
  EXPECT_FALSE(limiter.enter(one)->refusal());
}

TEST(ConnectionLimiter, EvenRefusalsAreBounded) {
  ConnectionLimiter limiter(1, 1);
  std::vector<std::shared_ptr<const ConnectionLimiter::Slot>> seats;
  while (auto seat = limiter.enter(one)) seats.push_back(seat);
  EXPECT_EQ(seats.size(), 1 + ConnectionLimiter::max_turned_away);
  seats.pop_back();
  EXPECT_TRUE(limiter.enter(one));
}

TEST(ConnectionLimiter, TheLastPlacesAreKeptForClientsThatHoldLittle) {
  ConnectionLimiter connections(32, 20);
  std::vector<std::shared_ptr<const ConnectionLimiter::Slot>> slots;
  const auto enters = [&](const char* client) {
    return !slots.emplace_back(connections.enter(*IpAddress::parse(client)))->refusal();
  };
  for (int count = 0; count < 15; ++count) ASSERT_TRUE(enters("10.0.0.1") && enters("10.0.0.2"));
  EXPECT_FALSE(enters("10.0.0.1"));
  EXPECT_TRUE(enters("10.0.0.3"));
}

}  // namespace
}  // namespace penstock::server
