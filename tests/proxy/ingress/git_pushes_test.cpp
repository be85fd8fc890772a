#include "proxy/ingress/git_pushes.hpp"

#include "tests/support/test_loop.hpp"

namespace penstock::ingress {
namespace {

pipeline::Arrival arrival(std::string_view client, const std::string& host) {
  return {{.endpoint = {*IpAddress::parse(client), 1}}, pipeline::Route{.server_name = *Host::parse(host)}};
}

TEST(Pushers, OneClientsPushesChangeNothingForAnother) {
  testing::TestLoop loop;
  const pipeline::Arrival pushing = arrival("127.0.9.1", "git.test");
  note_push(pushing);
  for (int number = 0; number < 50'000; ++number) note_push(arrival("127.0.9.2", std::to_string(number) + "x.test"));
  EXPECT_TRUE(may_be_pushing(pushing));
  EXPECT_FALSE(may_be_pushing(arrival("127.0.9.1", "api.test")));
  EXPECT_FALSE(may_be_pushing(arrival("127.0.9.3", "git.test")));
  loop.advance(std::chrono::minutes(30));
  EXPECT_FALSE(may_be_pushing(pushing));
}

}  // namespace
}  // namespace penstock::ingress
