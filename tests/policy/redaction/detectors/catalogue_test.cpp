#include "policy/redaction/detectors/catalogue.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <re2/re2.h>

#include "policy/redaction/detector_set.hpp"
#include "policy/redaction/detectors/longest_match.hpp"
#include "policy/redaction/outline.hpp"
#include "proxy/os/file.hpp"
#include "tests/policy/redaction/detectors/samples.hpp"

namespace penstock::redaction {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

static_assert(LongestMatch::of(R"(ab?\.[\]x]{2,5})") == 8);
static_assert(LongestMatch::of("(a|b{3}(?:cd|e){2}|f)g") == 8);
static_assert(LongestMatch::of("a{3,}") == LongestMatch::unbounded);

const RE2& pattern_of(const Detector& detector) {
  static std::map<std::string_view, RE2> compiled;
  RE2::Options options(RE2::Latin1);
  options.set_longest_match(true);
  return compiled.try_emplace(detector.name, std::string(detector.pattern), options).first->second;
}

bool has_anchor_in_reach(const Detector& detector, std::string_view match) {
  return detector.anchors.empty() ||
         std::ranges::any_of(detector.anchors, [&](auto anchor) { return match.find(anchor) <= detector.lead; });
}

/// Reads the catalogue in the plainest way, apart from the scanner and private keys. Each finding is "detector secret".
std::vector<std::string> findings_in(const std::string& text) {
  std::vector<std::string> findings;
  for (const Detector& detector : detector_catalogue()) {
    if (detector.opens_block) continue;
    std::array<re2::StringPiece, 2> parts;
    for (std::size_t from = 0; pattern_of(detector).Match(text, from, text.size(), RE2::UNANCHORED, parts.data(), 2);) {
      const auto start = static_cast<std::size_t>(parts[0].data() - text.data());
      const std::size_t limit = std::min(text.size(), start + detector.longest);
      EXPECT_TRUE(pattern_of(detector).Match(text, start, limit, RE2::ANCHOR_START, parts.data(), 2)) << detector.name;
      const std::string_view match(parts[0].data(), parts[0].size());
      const std::string_view secret(parts[1].data(), parts[1].size());
      const std::size_t end = start + match.size();
      EXPECT_TRUE(has_anchor_in_reach(detector, match)) << detector.name;
      EXPECT_TRUE(Outline(detector.pattern).fits(match)) << detector.name;

      const bool touched = (start > 0 && detector.not_before.find(text[start - 1]) != std::string_view::npos) ||
                           (end < text.size() && detector.not_after.find(text[end]) != std::string_view::npos);
      const bool found = !touched && detector.validate(match, secret);
      if (found) findings.push_back(std::string(detector.name).append(" ").append(secret));
      from = found ? end : start + 1;
    }
  }
  return findings;
}

std::string finding_of(std::string_view detector, const DetectorSample& sample) {
  return std::string(detector) + " " + sample.secret();
}

TEST(Outline, NeedsOnlyALiteralThatEveryMatchHolds) {
  const Outline address("to:[a-z]{2,90}@[a-z]");
  EXPECT_TRUE(address.fits("to:abcdef@g"));
  EXPECT_TRUE(address.fits("to:" + std::string(80, 'a') + "@g"));
  EXPECT_FALSE(address.fits("to:abcdef"));
  EXPECT_FALSE(address.fits("to:abcdef @g"));
  for (const std::string_view tail : {"@?", "@*", "@{0,2}", "(?:@|f)", "(?:f|@)", "(?:@g)?"}) {
    EXPECT_TRUE(Outline("to:[a-z]{2,90}" + std::string(tail)).fits("to:abcdef")) << tail;
  }
}

TEST(Outline, HasAnEndOnlyWhereAMatchMayEnd) {
  const Outline key("k-[a-z]{3}(?:-[0-9])?");
  for (std::size_t end = 0; end < 10; ++end) {
    const auto is_end = [&](std::size_t at) { return at == end; };
    EXPECT_EQ(key.has_end("k-abc-123", is_end), end == 5 || end == 7) << end;
    EXPECT_EQ(key.has_end("k-abcdefg", is_end), end == 5) << end;
  }
  EXPECT_TRUE(Outline("k-[a-z]+").has_end("k-" + std::string(80, 'a'), [](std::size_t at) { return at == 82; }));
}

TEST(Catalogue, EntriesAreWellFormed) {
  std::set<std::string_view> names;
  for (const Detector& detector : detector_catalogue()) {
    SCOPED_TRACE(detector.name);
    EXPECT_TRUE(names.insert(detector.name).second);
    EXPECT_EQ(pattern_of(detector).NumberOfCapturingGroups(), 1) << pattern_of(detector).error();
    if (detector.group == DetectorGroup::pii) continue;
    EXPECT_FALSE(detector.anchors.empty());
    EXPECT_GE(Outline(detector.pattern).least_size(), DetectorSet::least_key_size);
    for (const std::string_view anchor : detector.anchors) EXPECT_GE(anchor.size(), 3U);
  }
  EXPECT_GE(std::ranges::count(detector_catalogue(), DetectorGroup::credentials, &Detector::group), 45);
}

TEST(Catalogue, EachSampleIsFoundByItsDetectorAlone) {
  DetectorSamples samples(1);
  for (const Detector& detector : detector_catalogue()) {
    if (detector.opens_block) continue;
    for (const std::string_view frame : {"@", " @ ", R"({"k":"@"})", "KEY=@\n", "('@')"}) {
      const DetectorSample sample = samples.make(detector.name);
      const std::string text = std::string(frame).replace(frame.find('@'), 1, sample.text);
      EXPECT_THAT(findings_in(text), ElementsAre(finding_of(detector.name, sample))) << text;
    }
  }
}

TEST(Catalogue, AKeyCutShortOrBlankedIsNoFinding) {
  DetectorSamples samples(2);
  for (const Detector& detector : detector_catalogue()) {
    const DetectorSample sample = samples.make(detector.name);
    const std::size_t kept = std::min<std::size_t>(sample.secret_size / 2, 20);
    EXPECT_THAT(findings_in(sample.text.substr(0, sample.secret_at + kept)), IsEmpty());
    EXPECT_THAT(
        findings_in(std::string(sample.text).replace(sample.secret_at, sample.secret_size, sample.secret_size, '*')),
        IsEmpty());
  }
}

TEST(Catalogue, FindsOtherForms) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"aws_access_key_id", "ASIA{T16}"},
      {"aws_secret_access_key", R"("SecretAccessKey": "<{b40}>")"},
      {"aws_secret_access_key", "export AWS_SECRET_ACCESS_KEY='<{b40}>'"},
      {"github_token", "ghr_{a76}"},
      {"github_token", "GH_<ghs_{a36}>."},
      {"gitlab_token", "glpat-{u50}.01.{l9}"},
      {"anthropic_key", "sk-ant-oat01-{u95}"},
      {"anthropic_key", "sk-ant-admin01-{u95}"},
      {"openai_key", "sk-svcacct-{u156}"},
      {"azure_devops_token", "{a52}JQQJ99{a4}AAAAAAAAAAAAASAZDO{a4}"},
      {"slack_token", "xoxp-{d12}-{d12}-{d13}-{h32}"},
      {"discord_bot_token", "Authorization: Bot <OT{a22}.{u6}.{u27}>"},
      {"slack_webhook", "hooks.slack.com/workflows/T{T10}/A{T10}/{d18}/<{a24}>"},
      {"gitlab_service_token", "glimt-{u25}"},
      {"entra_client_secret", "--password <{a2}.7Q~{u31}> "},
      {"entra_client_secret", "secret=<~{a2}8Q~{u33}.>"},
      {"google_auth_key", "?key=<AQ.Ab8RN6{u44}>&"},
      {"notion_token", "secret_{a43}"},
      {"dropbox_token", "sl.{u140}"},
      {"stripe_key", "rk_test_{a24}"},
      {"supabase_key", "sb_secret_{a22}_{a8}"},
      {"sentry_token", "sntrys_eyJ{a120}=_{b43}"},
      {"vault_token", "hvb.AAAAAQ{u140}"},
      {"url_password", "redis://:<{a9}7>@[::1]:6379"},
      {"url_password", "https://me%40corp:<{a6}%2F!{d2}>@host/"},
      {"url_password", "postgres://jürgen:<{a3}ä{a4}>@db/shop"},
      {"url_password", "postgres://app:<12ñ{a6}>@db/shop"},
      {"url_password", "postgres://app:<пароль{d2}>@db/shop"},
      {"url_password", "mysql://root:<P@{a6}#{d1}>@db:3306/shop"},
      {"url_password", "smtp://me@corp:<{a9}7>@mail"},
      {"url_password", "redis://:<{a9}7>@first:6379,me@second"},
      {"url_password", "postgres://app:<2024#{a6}>@db"},
      {"url_password", "postgres://app:<7€{a6}>@db"},
      {"url_password", "postgres://张三:<88发财{a6}>@db"},
      {"url_password", "postgres://app:<{a6}7@>@db"},
      {"url_password", "postgres://app:<@{a6}7>@db"},
      {"url_password", "postgres://app:<{a3}@v.ö&{d4}>@db"},
      {"url_password", "postgres://app:<{a9}7>@$DB_HOST/shop"},
      {"url_password", "postgres://app:<{a9}7>@/shop?host=/run/db"},
      {"url_password", "postgres://app:<{a9}7>@%2Frun/shop"},
      {"url_password", "'postgres://app:<{a9}7>@' + host"},
      {"url_password", "https://app:<{a9}7>@österreich"},
      {"url_password", "postgres://app:<{l9}>@secrets-db，联系me@corp"},
      {"url_password", "?url=postgres://app:<{a9}7>@db&to=me@corp"},
      {"email_address", "Write to <{l4}+tag@mail.{l5}.co.uk>."},
  };
  DetectorSamples samples(3);
  for (const auto& [detector, recipe] : cases) {
    const DetectorSample sample = samples.expand(recipe);
    EXPECT_THAT(findings_in(sample.text), ElementsAre(finding_of(detector, sample))) << recipe;
  }
}

TEST(Catalogue, PassesNearMisses) {
  const std::vector<std::string_view> recipes = {
      // Everyday text
      "disk-usage-report-for-last-month", "task-proj-{l20}-{l20}-2", "penstock-placeholder", "{h40}", "{h64}",
      "{h8}-{h4}-4{h3}-a{h3}-{h12}", "sha512-{b86}==", "npm_config_registry", "glpat-is-the-prefix-of-a-gitlab-token",
      "pk_live_{a24}", "{b40}", "4b1d{h38}", "cache-key-{h32}", "FAQ.{u50}", "{b9}/EAAA{a60}",
      // Presigned URLs
      "?X-Amz-Credential=AKIA{T16}%2F20260101%2Fus-east-1%2Fs3%2Faws4_request&X-Amz-Signature={h64}",
      "?X-Amz-Credential=ASIA{T16}/20260101/us-east-1/s3/aws4_request&X-Amz-Security-Token=IQoJ{a400}",
      "?AWSAccessKeyId=AKIA{T16}&Expires={d10}&Signature={a27}%3D",
      // Lengths and boundaries
      "ghp_{a35}", "xghp_{a36}", "ghp_{a36}-{u20}", "AKIA{T15}", "AKIA{T17}", "AAKIA{T16}", "AIza{u35}_", "npm_{a37}",
      "{b9}/cio{a32}+{b9}", "hf_{a34}_name", "SecretAccessKey={b41}", "/bot{d10}:AA{u33}/getMe",
      // Placeholders
      "ghp_{a4}xxxxxxxxxxxxxxxx{a16}", "dop_v1_{h28}00000000{h28}", "AKIA{T9}EXAMPLE", "sk-ant-api03-your-key-{u40}",
      "npm_{a20}1111111111111111",
      // Personal data
      "000-{n2}-{n4}", "666-{n2}-{n4}", "9{n2}-{n2}-{n4}", "{n3}-00-{n4}", "{n3}-{n2}-0000", "{n3}-{n2}-{n4}-{n2}",
      "git@github.com:team/repo", "icon@2x.png", "react@18.2.0", "dot.@{l5}.org"};
  DetectorSamples samples(4);
  for (const std::string_view recipe : recipes) EXPECT_THAT(findings_in(samples.fill(recipe)), IsEmpty()) << recipe;
}

TEST(Catalogue, PassesPlaceholdersInUrls) {
  for (const std::string password :
       {"password",     "Pass",       "my_secret",  "pass%2Fword",   "${DB_PW}",
        "$PW1",         "$(cat%20f)", "%s",         "%(pw)s",        "%PW1%",
        "{pw}",         "{{pw}}",     "<pw>",       "[pw]",          "__PW__",
        "xxx",          "user",       "YOUR_TOKEN", "x-oauth-basic", "penstock-placeholder",
        "8080,admin",   "8080/a",     "#DB_PW#",    "CONTRASEÑA",    "ваш_токен",
        "8080，联系me", "你的密码",   "пароль",     "••••••"}) {
    EXPECT_THAT(findings_in("https://user:" + password + "@host/"), IsEmpty()) << password;
  }
}

TEST(Catalogue, PassesTheTextAfterAHost) {
  for (const char* text :
       {"docker://alpine:3.18@sha256:0f1e", "http://localhost:8080#me@corp", "http://a.test:80或me@corp",
        "http://db:8080\u00a0me@corp", "https://corp，邮箱:me7@corp", "https://corp.testまたはメール:info@corp",
        "git+ssh://git@corp.test:lib.git@v1.2", "npm://@types:node@18"}) {
    EXPECT_THAT(findings_in(text), IsEmpty()) << text;
  }
}

TEST(Catalogue, AJwtNeedsAHeaderThatNamesItsAlgorithm) {
  DetectorSamples samples(5);
  for (const char* header : {R"({"alg":"ES256"})", R"({"kid":"???>>>", "alg" : "RS256"})"}) {
    const std::string token = samples.jwt(header, 1000);
    EXPECT_THAT(findings_in(token), ElementsAre("jwt " + token));
  }
  for (const char* header : {R"({"typ":"JWT","v":1})", R"({"name":"alg"})", R"({"alg":"HS256")"}) {
    EXPECT_THAT(findings_in(samples.jwt(header)), IsEmpty()) << header;
  }
}

std::string in_fours(std::string text, char separator) {
  for (std::size_t at = 4; at < text.size(); at += 5) text.insert(at, 1, separator);
  return text;
}

TEST(Catalogue, ACardNeedsAnIssuerAndItsCheckDigit) {
  DetectorSamples samples(6);
  const auto card = [&](std::string_view recipe) { return DetectorSamples::with_luhn_digit(samples.fill(recipe)); };
  for (std::string number : {card("4{d17}"), card("55{d13}"), card("2720{d11}"), card("6011{d11}"), card("36{d11}"),
                             in_fours(card("4{d14}"), ' '), in_fours(card("3530{d11}"), '-'),
                             card("37{d12}").insert(10, " ").insert(4, " ")}) {
    EXPECT_THAT(findings_in(number + " 123"), ElementsAre("card_number " + number));
    EXPECT_THAT(findings_in("0." + number), IsEmpty());
    number.back() ^= 1;
    EXPECT_THAT(findings_in(number), IsEmpty());
  }
  for (const char* recipe : {"56{d13}", "2721{d11}", "37{d13}", "4{d15}"})
    EXPECT_THAT(findings_in(card(recipe)), IsEmpty());
}

TEST(Catalogue, AnIbanNeedsItsCountrysLengthAndCheckDigits) {
  DetectorSamples samples(7);
  const auto iban = [&](const char* country, std::string_view recipe) {
    return DetectorSamples::iban(country, samples.fill(recipe));
  };
  for (std::string number : {iban("NO", "{d11}"), iban("GB", "BANK{d14}"), in_fours(iban("BE", "{n12}"), ' '),
                             in_fours(iban("FR", "{d23}"), ' ')}) {
    EXPECT_THAT(findings_in(number + " BIC"), testing::Contains("iban " + number));
    number.back() ^= 1;
    EXPECT_THAT(findings_in(number), testing::Not(testing::Contains("iban " + number)));
  }
  for (const std::string& number : {iban("DE", "{d17}"), iban("DE", "{d19}"), iban("ZZ", "{d18}")})
    EXPECT_THAT(findings_in(number), IsEmpty());
}

TEST(Catalogue, TheManualListsEachDetectorWithItsHosts) {
  std::vector<std::string> expected;
  for (const Detector& detector : detector_catalogue()) {
    std::string row(detector.name);
    for (const std::string_view host : detector.hosts) row.append(" ").append(host);
    expected.push_back(row);
  }

  const auto manual = read_file("docs/reference/redaction.md", 1 << 20);
  ASSERT_TRUE(manual);
  const std::string_view page = *manual;
  const auto section = page.find("\n## Detectors\n");
  ASSERT_NE(section, std::string_view::npos);
  std::vector<std::string> listed;
  for (std::string_view rest = page.substr(section); !rest.empty();) {
    std::string_view cells = take_until(rest, '\n');
    if (!cells.starts_with("| `")) continue;
    take_until(cells, '`');
    std::string row(take_until(cells, '`'));
    for (int skipped = 0; skipped < 3; ++skipped) take_until(cells, '|');
    for (std::string_view hosts = trim(take_until(cells, '|')); !hosts.empty();)
      row.append(" ").append(trim(take_until(hosts, ',')));
    listed.push_back(row);
  }
  EXPECT_EQ(listed, expected);
}

}  // namespace
}  // namespace penstock::redaction
