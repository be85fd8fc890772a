#include <thread>

#include <gtest/gtest.h>

#include "policy/redaction/clean_texts.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "tests/policy/redaction/allocations.hpp"
#include "tests/policy/redaction/samples.hpp"

namespace penstock::redaction {
namespace {

bool knows(const Matcher& matcher, std::string_view text) {
  Findings findings;
  return matcher.find(text, findings);
}

TEST(Matcher, MasksASecretOfAnySizeAtAnyOffset) {
  Samples samples(1);
  for (std::size_t size = min_traffic_secret_size; size < 64; ++size) {
    const std::string secret = samples.text(size);
    const Matcher matcher = matcher_of({secret});
    for (std::size_t offset = 0; offset < 24 * 24; ++offset) {
      std::string text = std::string(offset / 24, '.') + secret + std::string(offset % 24, '.');
      const std::string expected = mask_slowly(text, {secret});
      Findings findings;
      ASSERT_TRUE(matcher.mask(text, findings));
      ASSERT_EQ(text, expected);
    }
  }
}

TEST(Matcher, ATextThatWasCleanIsSearchedAgainForNewSecretsAndOtherKinds) {
  Samples samples(1);
  const std::string secret = samples.text(20);
  EXPECT_FALSE(knows(matcher_of({samples.text(20)}), secret));
  const Matcher matcher = matcher_of({secret}, {});
  std::string text = secret;
  Findings findings;
  EXPECT_FALSE(matcher.screen(text, {.detected = Action::log}, findings));
  EXPECT_TRUE(knows(matcher, secret));
  EXPECT_TRUE(knows(matcher, secret));
}

TEST(CleanTexts, HasOnlyTheSameTextOfTheSameKindEvenIfHashesCollide) {
  CleanTexts clean;
  const CleanTexts::Key key("accept: */*", 1);
  EXPECT_FALSE(clean.has(key));
  clean.add(key);
  EXPECT_TRUE(clean.has(key));
  EXPECT_FALSE(clean.has({key.text, 257}));
  CleanTexts::Key colliding = key;
  colliding.text = "accept: */x";
  EXPECT_FALSE(clean.has(colliding));
}

TEST(Matcher, AgreesWithTheSlowWayOnOverlappingSecrets) {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    Samples samples(seed);
    const auto secrets = samples.tangled_secrets(seed % 2 == 0 ? "ab" : std::string_view("aaaaaaaaaaa*\0 \xFF", 15));
    const Matcher matcher = matcher_of(secrets);
    std::string text = samples.text_around(secrets);
    const std::string expected = mask_slowly(text, secrets);
    ASSERT_EQ(knows(matcher, text), text != expected) << "seed " << seed;
    Findings findings;
    matcher.mask(text, findings);
    ASSERT_EQ(text, expected) << "seed " << seed;
  }
}

TEST(Matcher, TellsApartHundredsOfSecretsThatStartAndEndAlike) {
  Samples samples(2);
  const auto sample = [&] { return "the-same-start-" + samples.text(20) + "-and-the-same-end"; };
  std::vector<std::string> secrets(500);
  std::ranges::generate(secrets, sample);
  const Matcher matcher = matcher_of(secrets);
  for (const std::string& secret : secrets) {
    EXPECT_TRUE(knows(matcher, secret));
    EXPECT_FALSE(knows(matcher, sample()));
  }
}

TEST(Matcher, MasksShortSecretsOnlyForLogs) {
  const Matcher matcher = matcher_of({"elevenbytes", "twelve-bytes", "bytes/x", ""});
  std::string text = "/elevenbytes/twelve-bytes/x";
  EXPECT_EQ(matcher.masked_for_log(text), "/***********/**************");
  Findings findings;
  matcher.mask(text, findings);
  EXPECT_EQ(text, "/elevenbytes/************/x");
}

TEST(Findings, AreDistinctAndBounded) {
  Findings findings;
  for (const std::string_view name : {"a", "b", "a"}) findings.add({name});
  EXPECT_EQ(findings.size(), 2U);
  for (const std::string_view name : {"c", "d", "e", "f", "g", "h", "i", "j"}) findings.add({name});
  EXPECT_EQ(findings.size(), Findings::capacity);
}

TEST(Findings, KeepTheGravestWhenFull) {
  Findings findings;
  for (const std::string_view name : {"a", "b", "c", "d", "e", "f", "g", "h"}) findings.add({name});
  findings.add({"masked", Action::mask});
  EXPECT_EQ(std::ranges::count(findings, Action::mask, &Finding::action), 1);
  findings.add({"blocked", Action::block});
  findings.add({"masked too", Action::mask});
  EXPECT_TRUE(findings.blocked());
}

TEST(KnownSecrets, ViewChangesOnlyWhenASecretIsNew) {
  KnownSecrets known;
  KnownSecrets::View view(known);
  const auto before = view.matcher();
  ASSERT_TRUE(known.add("a", Secret("the-first-value")));
  const auto after = view.matcher();
  EXPECT_NE(before, after);
  EXPECT_TRUE(knows(*after, "the-first-value"));
  ASSERT_TRUE(known.add("a", Secret("the-first-value")));
  EXPECT_EQ(view.matcher(), after);
}

TEST(KnownSecrets, ForgetsOnlyTheValueOfThatNameLongestOutOfUse) {
  KnownSecrets known;
  const auto value = [](std::size_t n) { return "rotated-value-" + std::to_string(n); };
  ASSERT_TRUE(known.add("other", Secret("of-another-name")));
  for (std::size_t n = 0; n < KnownSecrets::max_values_per_name; ++n) ASSERT_TRUE(known.add("a", Secret(value(n))));
  ASSERT_TRUE(known.add("a", Secret(value(0))));
  ASSERT_TRUE(known.add("a", Secret(value(KnownSecrets::max_values_per_name))));
  for (std::size_t n = 0; n <= KnownSecrets::max_values_per_name; ++n) {
    EXPECT_EQ(knows(*known.matcher(), value(n)), n != 1) << n;
  }
  EXPECT_TRUE(knows(*known.matcher(), "of-another-name"));
}

TEST(KnownSecrets, ThousandsComeAndGo) {
  KnownSecrets known;
  Samples samples(3);
  std::vector<std::string> secrets;
  constexpr std::size_t alive = 1000;
  for (std::size_t n = 0; n < 3 * alive; ++n) {
    ASSERT_TRUE(known.add(std::to_string(n), Secret(secrets.emplace_back(samples.text(40)))));
    if (n >= alive) known.forget(std::to_string(n - alive));
  }
  for (std::size_t n = 0; n < secrets.size(); ++n) ASSERT_EQ(knows(*known.matcher(), secrets[n]), n >= 2 * alive) << n;
}

TEST(KnownSecrets, EachCostsLittleAndGivesItBack) {
  constexpr std::ptrdiff_t count = 20000;
  constexpr std::ptrdiff_t of_empty_tables = 16384;
  KnownSecrets known;
  Samples samples(5);
  const std::ptrdiff_t before = allocations().bytes_in_use;
  const auto used = [&] { return allocations().bytes_in_use - before; };
  for (std::ptrdiff_t n = 1; n <= count; ++n) {
    ASSERT_TRUE(known.add(std::to_string(n), Secret("Token-" + samples.text(66))));
    ASSERT_LE(used(), of_empty_tables + n * 1536) << n;
  }
  for (std::ptrdiff_t n = count; n > 0; --n) {
    known.forget(std::to_string(n));
    ASSERT_LE(used(), of_empty_tables + n * 2560) << n;
  }
}

TEST(KnownSecrets, LongOnesAreFoundAtAnyOffsetHoweverManyThereAre) {
  KnownSecrets known;
  Samples samples(4);
  std::vector<std::string> secrets;
  for (std::size_t n = 0; n < 2000; ++n) {
    ASSERT_TRUE(known.add(std::to_string(n), Secret(secrets.emplace_back(samples.text(64)))));
    for (std::size_t offset = 0; offset < 20; ++offset) {
      ASSERT_TRUE(knows(*known.matcher(), std::string(offset, '.') + secrets.back())) << n;
      ASSERT_TRUE(knows(*known.matcher(), std::string(offset, '.') + secrets.front())) << n;
    }
  }
}

TEST(KnownSecrets, ForgettingOneNameLeavesTheSameValueOfAnother) {
  for (const std::string value : {"short", "long-enough-for-traffic"}) {
    KnownSecrets known;
    ASSERT_TRUE(known.add("a", Secret(value)) && known.add("b", Secret(value)));
    known.forget("a");
    known.forget("never added");
    EXPECT_NE(known.matcher()->masked_for_log(value), value);
    known.forget("b");
    EXPECT_EQ(known.matcher()->masked_for_log(value), value);
    EXPECT_FALSE(known.matcher()->is_active(Treatment::text(Action::mask)));
  }
}

TEST(KnownSecrets, RefusesPastItsBounds) {
  KnownSecrets known;
  EXPECT_FALSE(known.add("huge", Secret(std::string(KnownSecrets::max_secret_size + 1, 'x'))));
  for (std::size_t n = 0; n < KnownSecrets::max_names; ++n) ASSERT_TRUE(known.add(std::to_string(n), Secret("")));
  EXPECT_FALSE(known.add("one more", Secret("x")));
  EXPECT_TRUE(known.add("0", Secret("y")));
}

TEST(KnownSecrets, EachThreadSeesWhatItHasAdded) {
  KnownSecrets known;
  std::vector<std::jthread> threads;
  for (const std::string name : {"a", "b", "c", "d"}) {
    threads.emplace_back([&known, name] {
      KnownSecrets::View view(known);
      for (int n = 0; n < 200; ++n) {
        const std::string value = name + "-rotated-value-" + std::to_string(1000 + n);
        ASSERT_TRUE(known.add(name, Secret(value)));
        ASSERT_TRUE(knows(*view.matcher(), value));
      }
    });
  }
}

}  // namespace
}  // namespace penstock::redaction
