#include "proxy/credentials/store.hpp"

#include <thread>

#include <gmock/gmock.h>

#include "policy/base/encoding.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/credentials/startup.hpp"
#include "proxy/os/descriptor.hpp"
#include "tests/support/manual_clock.hpp"
#include "tests/support/scratch_directory.hpp"

namespace penstock::credentials {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using policy::SecretRef;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class CredentialsTest : public ::testing::Test {
 protected:
  SecretRef file(std::string_view name) const { return {SecretRef::Kind::file, directory.path(name)}; }

  SecretRef file(std::string_view name, std::string_view content) const {
    directory.write(name, content);
    return file(name);
  }

  static SecretRef variable(const char* name, const char* value) {
    ::setenv(name, value, 1);
    return {SecretRef::Kind::env, name};
  }

  void add_credential(const char* name, const SecretRef& source, const policy::Injection& how = {}) {
    policy.credentials.push_back(
        std::make_shared<policy::Credential>(policy::Credential{name, {"p.yaml", 3, 5}, source, nullptr, how}));
    store.emplace(policy, known, clock, [this](const std::string& message) { reports.push_back(message); });
  }

  /// `at_once`, when the last look at a file no longer stands.
  std::string current(Duration moment = 200us) {
    clock.advance(moment);
    return at_once();
  }

  /// What the first credential would inject now, or the code of the refusal.
  std::string at_once() {
    const auto injection = store->injection_for(*policy.credentials.front());
    return std::string(injection ? (*injection)->value.reveal() : code_of(injection.error().reason));
  }

  bool is_known(const std::string& text) const {
    return known.matcher()->masked_for_log(text) == std::string(text.size(), '*');
  }

  testing::ScratchDirectory directory;
  testing::ManualClock clock;
  policy::Policy policy;
  redaction::KnownSecrets known;
  std::vector<std::string> reports;
  std::optional<Store> store;
};

TEST_F(CredentialsTest, ReadsASecretAsPeopleSaveIt) {
  for (const char* saved : {"my value", "my value\n", "my value\r\n", "\xEF\xBB\xBFmy value\r\n", " \tmy value \n\n"}) {
    for (const SecretRef& reference : {file("key", saved), variable("PENSTOCK_TEST_KEY", saved)}) {
      const auto secret = read_secret(reference);
      ASSERT_TRUE(secret) << saved;
      EXPECT_EQ(secret->reveal(), "my value");
    }
  }
}

TEST_F(CredentialsTest, ReadErrorsNameTheReferenceAndTheCause) {
  const std::vector<std::pair<SecretRef, std::string>> cases = {
      {{SecretRef::Kind::env, "PENSTOCK_TEST_UNSET"}, "is not set; export it"},
      {variable("PENSTOCK_TEST_KEY", ""), "is empty"},
      {file("missing"), "No such file"},
      {file("."), "directory"},
      {file("blank", "\xEF\xBB\xBF \n"), "is empty"},
      {file("wide", "\xFF\xFEk"), "save it as UTF-8"},
      {file("huge", std::string(70000, 'x')), "larger than"},
  };
  for (const auto& [reference, cause] : cases) {
    const auto secret = read_secret(reference);
    ASSERT_FALSE(secret) << cause;
    EXPECT_THAT(secret.error().message, AllOf(HasSubstr(reference.name), HasSubstr(cause)));
  }
}

TEST_F(CredentialsTest, SeesEachRewriteOfAFileWithinOneTickOfItsClock) {
  add_credential("api", file("key"));
  for (int n = 100; n < 200; ++n) {
    directory.write("key", std::to_string(n));
    ASSERT_EQ(current(), "Bearer " + std::to_string(n));
  }
}

TEST_F(CredentialsTest, KeepsASettledFileUntilItIsRewrittenRenamedOverOrRelinked) {
  clock.advance(1h);
  directory.write("a", "the-first-value");
  directory.write("b", "the-other-value");
  directory.write("c", "the-third-value");
  fs::create_symlink("a", directory.path("key"));
  add_credential("api", file("key"));
  EXPECT_EQ(current(), "Bearer the-first-value");
  const auto kept = *store->injection_for(*policy.credentials.front());
  EXPECT_EQ(*store->injection_for(*policy.credentials.front()), kept);

  fs::rename(directory.path("b"), directory.path("a"));
  EXPECT_EQ(current(), "Bearer the-other-value");
  fs::create_symlink("c", directory.path("new"));
  fs::rename(directory.path("new"), directory.path("key"));
  EXPECT_EQ(current(), "Bearer the-third-value");
  directory.write("c", "the-rewritten-value");
  EXPECT_EQ(current(), "Bearer the-rewritten-value");
  EXPECT_TRUE(is_known("the-first-value") && is_known("the-rewritten-value"));
}

TEST_F(CredentialsTest, RequestsInABurstShareOneLookAtAFile) {
  clock.advance(1h);
  add_credential("api", file("key", "the-first-value"));
  EXPECT_EQ(current(), "Bearer the-first-value");
  EXPECT_EQ(current(), "Bearer the-first-value");
  fs::remove(directory.path("key"));
  EXPECT_EQ(current(199us), "Bearer the-first-value");
  EXPECT_EQ(current(1us), "credential_unavailable");
}

TEST_F(CredentialsTest, ReadsAPipeOnce) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const Descriptor reader(ends[0]);
  ASSERT_EQ(::write(Descriptor(ends[1]).get(), "piped\n", 6), 6);
  add_credential("api", {SecretRef::Kind::file, "/dev/fd/" + std::to_string(reader.get())});
  EXPECT_EQ(current(), "Bearer piped");
  EXPECT_EQ(current(), "Bearer piped");
}

TEST_F(CredentialsTest, ReportsEachCauseOnceAndRecovers) {
  add_credential("api", file("key", "good"));
  EXPECT_EQ(current(), "Bearer good");
  fs::remove(directory.path("key"));
  EXPECT_EQ(current(), "credential_unavailable");
  EXPECT_THAT(store->injection_for(*policy.credentials.front()).error().message, Not(HasSubstr(directory.path())));
  for (const char* bad : {"", "", "hidden\r\nX-Other: 1"}) {
    directory.write("key", bad);
    EXPECT_EQ(current(), "credential_unavailable");
  }
  directory.write("key", "mended");
  EXPECT_EQ(current(), "Bearer mended");
  EXPECT_THAT(reports, ElementsAre(HasSubstr("No such file"), HasSubstr("is empty"),
                                   AllOf(HasSubstr("control character"), Not(HasSubstr("hidden"))),
                                   "credential 'api' is available again"));
}

TEST_F(CredentialsTest, ThreadsGetOnlyValuesThatAreAlreadyKnown) {
  add_credential("api", file("key", "rotating-value-0"), {policy::Injection::Kind::header, "x-api-key"});
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) ASSERT_TRUE(is_known(at_once()));
    });
  }
  for (int n = 1; n < 8; ++n) {
    const std::string value = "rotating-value-" + std::to_string(n);
    fs::rename(directory.write("new", value), directory.path("key"));
    EXPECT_EQ(current(), value);
  }
}

TEST_F(CredentialsTest, StartUpMakesEveryFormKnownAndWarnsOfShortOnes) {
  add_credential("git", variable("PENSTOCK_TEST_KEY", "the-git-value"), {policy::Injection::Kind::basic, "me"});
  add_credential("maps", file("maps", "the/maps/value"), {policy::Injection::Kind::query, "key"});
  policy.redaction.values = {file("pem", "several\nlines of text\n"), file("pin", "1234")};
  policy.tools.emplace_back().matches = {{}, {.token = file("token", "the-tool-value")}};

  const auto warnings = load_secrets(policy, *store, known);
  ASSERT_TRUE(warnings) << warnings.error().message;
  EXPECT_THAT(*warnings, ElementsAre(AllOf(HasSubstr(directory.path("pin")), HasSubstr("under 12 bytes"))));
  EXPECT_TRUE(is_known(base64_encode("me:the-git-value")));
  for (const char* form :
       {"the-git-value", "the/maps/value", "the%2Fmaps%2Fvalue", "several\nlines of text", "1234", "the-tool-value"}) {
    EXPECT_TRUE(is_known(form)) << form;
  }
}

TEST_F(CredentialsTest, StartUpListsEveryProblem) {
  add_credential("api", {SecretRef::Kind::env, "PENSTOCK_TEST_UNSET"});
  policy.redaction.values = {file("empty", "")};
  policy.tools.push_back({.name = "coder", .matches = {{.token = file("missing")}}});

  const auto warnings = load_secrets(policy, *store, known);
  ASSERT_FALSE(warnings);
  EXPECT_THAT(warnings.error().message,
              AllOf(HasSubstr("p.yaml:3:5: credential 'api': {env: PENSTOCK_TEST_UNSET} is not set"),
                    HasSubstr("redaction.values: {file: "), HasSubstr("the token of tool 'coder': cannot read")));
  EXPECT_TRUE(reports.empty());
}

}  // namespace
}  // namespace penstock::credentials
