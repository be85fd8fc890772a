#include "proxy/protocols/postgres/scram.hpp"

#include <gmock/gmock.h>

namespace penstock::pipeline::postgres {
namespace {

TEST(Scram, GivesTheExampleOfRfc7677) {
  Scram scram(Scram::Binding::none, "", "rOprNGfwEbeRWgbNEkqO", "user");
  const std::string nonce = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
  EXPECT_EQ(scram.first(), "n,,n=user,r=rOprNGfwEbeRWgbNEkqO");
  ASSERT_TRUE(scram.take_challenge(nonce + ",s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096"));
  EXPECT_FALSE(scram.is_proved_by("v="));
  EXPECT_EQ(scram.answer(Secret("pencil")), "c=biws," + nonce + ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
  EXPECT_TRUE(scram.is_proved_by("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="));
}

TEST(Scram, BindsToTheChannel) {
  Scram scram(Scram::Binding::used, "hash", "a");
  ASSERT_TRUE(scram.take_challenge("r=ab,s=c2FsdA==,i=1"));
  EXPECT_THAT(scram.answer(Secret("x")), ::testing::StartsWith("c=cD10bHMtc2VydmVyLWVuZC1wb2ludCwsaGFzaA==,"));
}

TEST(Scram, RefusesAChallengeThatIsNotItsOwnOrIsTooSlow) {
  for (const char* challenge : {"r=zb,s=c2FsdA==,i=1", "r=a,s=c2FsdA==,i=1", "r=ab,s=c2FsdA==,i=1000001", "m=x,r=ab"}) {
    EXPECT_FALSE(Scram(Scram::Binding::none, "", "a").take_challenge(challenge)) << challenge;
  }
}

}  // namespace
}  // namespace penstock::pipeline::postgres
