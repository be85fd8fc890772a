#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"

namespace penstock::redaction {

/// Text that one detector finds, once it is set apart by spaces or quotes.
struct DetectorSample {
  std::string text;
  /// The part to mask. For a private key: its whole body, without the BEGIN and END lines.
  std::size_t secret_at = 0;
  std::size_t secret_size = 0;

  [[nodiscard]] std::string secret() const { return text.substr(secret_at, secret_size); }
};

/// Makes up keys from a seed, so that no file has to hold one.
class DetectorSamples {
 public:
  explicit DetectorSamples(std::uint64_t seed) : random_(seed) {}

  /// Throws if there is no recipe for that detector.
  DetectorSample make(std::string_view detector) {
    if (detector == "jwt") return expand(jwt(R"({"alg":"HS256","typ":"JWT"})"));
    if (detector == "card_number") return expand(with_luhn_digit(fill("4{d14}")));
    if (detector == "iban") return expand(iban("DE", fill("{d18}")));
    for (const auto& [name, recipe] : recipes) {
      if (name == detector) return expand(recipe);
    }
    throw std::invalid_argument("no sample for the detector " + std::string(detector));
  }

  /// In a recipe, `{a36}` is 36 random bytes of the alphabet `a`. Angle brackets mark the secret, if it is only a part.
  DetectorSample expand(std::string_view recipe) {
    std::string text = fill(recipe);
    const auto open = text.find('<');
    if (open == std::string::npos) return {text, 0, text.size()};
    const auto close = text.find('>', open);
    text.erase(close, 1).erase(open, 1);
    return {text, open, close - open - 1};
  }

  std::string fill(std::string_view recipe) {
    std::string text(take_until(recipe, '{'));
    while (!recipe.empty()) {
      const std::string_view field = take_until(recipe, '}');
      const std::string_view bytes = alphabet(field[0]);
      for (auto count = *parse_unsigned(field.substr(1)); count > 0; --count) text += bytes[random_() % bytes.size()];
      text += take_until(recipe, '{');
    }
    return text;
  }

  std::string jwt(std::string_view header, std::size_t subject_size = 12) {
    const std::string subject = fill("{a" + std::to_string(subject_size) + "}");
    return base64url(header) + "." + base64url(R"({"sub":")" + subject + R"("})") + fill(".{u42}A");
  }

  static std::string with_luhn_digit(const std::string& digits) {
    constexpr std::string_view doubled = "0246813579";
    int sum = 0;
    for (std::size_t i = 0; i < digits.size(); ++i) {
      const char digit = digits[digits.size() - 1 - i];
      sum += (i % 2 == 0 ? doubled[static_cast<std::size_t>(digit - '0')] : digit) - '0';
    }
    return digits + std::to_string((10 - sum % 10) % 10);
  }

  static std::string iban(const std::string& country, const std::string& account) {
    int remainder = 0;
    for (const char c : account + country + "00") {
      for (const char digit : std::to_string(is_digit(c) ? c - '0' : c - 'A' + 10)) {
        remainder = (remainder * 10 + (digit - '0')) % 97;
      }
    }
    return country + std::to_string(198 - remainder).substr(1) + account;
  }

 private:
  static std::string_view alphabet(char name) {
    switch (name) {
      case 'a':
        return "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
      case 'b':
        return "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+/";
      case 'u':
        return "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";
      case 'd':
        return "0123456789";
      case 'n':
        return "12345";
      case 'h':
        return "0123456789abcdef";
      case 'H':
        return "0123456789ABCDEF";
      case 'l':
        return "abcdefghijklmnopqrstuvwxyz";
      case 'T':
        return "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
      case 'E':
        return "023456789ACDEFGHJKLMNPQRSTUVWXYZ";
      default:
        throw std::invalid_argument("unknown alphabet in a recipe");
    }
  }

  static std::string base64url(std::string_view bytes) {
    std::string text = base64_encode(bytes);
    std::erase(text, '=');
    for (char& c : text) {
      if (c == '+') c = '-';
      if (c == '/') c = '_';
    }
    return text;
  }

  struct Recipe {
    std::string_view detector;
    std::string_view text;
  };

  static constexpr auto recipes = std::to_array<Recipe>({
      {"aws_access_key_id", "AKIA{T16}"},
      {"aws_secret_access_key", "aws_secret_access_key = <{b40}>"},
      {"aws_session_token", "AWS_SESSION_TOKEN=<IQoJ{b400}>"},
      {"aws_bedrock_api_key", "ABSKQmVkcm9ja0FQSUtleS{b110}"},
      {"google_api_key", "AIza{u35}"},
      {"google_access_token", "ya29.a0{u160}"},
      {"google_client_secret", "GOCSPX-{u28}"},
      {"azure_storage_key", "AccountKey=<{b86}==>"},
      {"azure_shared_access_key", "SharedAccessKey=<{b43}=>"},
      {"digitalocean_token", "dop_v1_{h64}"},
      {"databricks_token", "dapi{h32}"},
      {"netlify_token", "nfp_{a36}"},
      {"supabase_key", "sbp_{h40}"},
      {"planetscale_token", "pscale_tkn_{u43}"},
      {"tailscale_key", "tskey-auth-{a12}-{a32}"},
      {"pulumi_token", "pul-{h40}"},
      {"terraform_token", "{a14}.atlasv1.{a67}"},
      {"google_auth_key", "AQ.{u40}"},
      {"aws_bedrock_short_term_key", "bedrock-api-key-{b40}"},
      {"entra_client_secret", "{a3}8Q~{u15}~.{u16}{a1}"},
      {"entra_refresh_token", "1.A{u60}.Ag{u300}"},
      {"azure_registry_key", "{b42}+ACR{a6}"},
      {"yandex_iam_token", "t1.{u120}.{u86}"},
      {"fly_token", "fm2_{b200}"},
      {"alibaba_access_key_id", "LTAI{a20}"},
      {"yandex_api_key", "AQVN{u35}"},
      {"cloudflare_token", "cfut_{a48}"},
      {"cloudflare_origin_ca_key", "v1.0-{h24}-{h146}"},
      {"heroku_key", "HRKU-{u36}"},
      {"deno_token", "ddp_{a36}"},
      {"scalingo_token", "tk-us-{u48}"},
      {"salad_key", "salad_cloud_{a1}_{a7}"},
      {"openshift_token", "sha256~{u43}"},
      {"portainer_token", "ptr_{b43}="},
      {"defined_networking_key", "dnkey-{u26}-{u52}"},
      {"infracost_key", "ico-{a32}"},
      {"settlemint_token", "sm_aat_{a16}"},
      {"github_token", "ghp_{a36}"},
      {"github_fine_grained_token", "github_pat_{a22}_{a59}"},
      {"gitlab_token", "glpat-{u20}"},
      {"gitlab_service_token", "glrt-{u20}"},
      {"azure_devops_token", "{a76}AZDO{a4}"},
      {"atlassian_token", "ATATT3{u177}={H8}"},
      {"circleci_token", "CCIPAT_{a22}_{h40}"},
      {"github_installation_token", "ghs_{d7}_eyJ{u40}.eyJ{u300}.{u86}"},
      {"sourcegraph_token", "sgp_{h16}_{h40}"},
      {"gitlab_runner_registration_token", "GR1348941{u20}"},
      {"bitbucket_app_password", "ATBB{a32}"},
      {"buildkite_token", "bkua_{h40}"},
      {"harness_key", "pat.{u22}.{a24}.{a20}"},
      {"octopus_key", "API-{T26}"},
      {"sourcegraph_cody_key", "slk_{h64}"},
      {"sonar_token", "sqco_{a59}"},
      {"endor_labs_key", "endr+{u16}"},
      {"trufflehog_secret", "thog-secret-{h32}"},
      {"anthropic_key", "sk-ant-api03-{u93}AA"},
      {"openai_key", "sk-proj-{u74}T3BlbkFJ{u74}"},
      {"openai_legacy_key", "sk-{a20}T3BlbkFJ{a20}"},
      {"huggingface_token", "hf_{a34}"},
      {"groq_key", "gsk_{a52}"},
      {"openrouter_key", "sk-or-v1-{h64}"},
      {"xai_key", "xai-{a80}"},
      {"perplexity_key", "pplx-{a48}"},
      {"replicate_token", "r8_{a37}"},
      {"nvidia_key", "nvapi-{u64}"},
      {"langsmith_key", "lsv2_pt_{h32}_{h10}"},
      {"huggingface_organization_token", "api_org_{a34}"},
      {"langfuse_key", "sk-lf-{h8}-{h4}-{h4}-{h4}-{h12}"},
      {"pinecone_key", "pcsk_{a5}_{a63}"},
      {"deepseek_key", "sk-{h32}"},
      {"elevenlabs_key", "sk_{h48}"},
      {"photoroom_key", "sk_pr_{a1}_{h40}"},
      {"apify_token", "apify_api_{a36}"},
      {"nightfall_key", "NF-{a32}"},
      {"penstock_grant_token", "psgrant_{h64}"},
      {"npm_token", "npm_{a36}"},
      {"pypi_token", "pypi-AgEIcHlwaS5vcmc{u150}"},
      {"rubygems_key", "rubygems_{h48}"},
      {"crates_io_token", "cio{a32}"},
      {"docker_token", "dckr_pat_{u27}"},
      {"nuget_key", "oy2{l43}"},
      {"artifactory_key", "AKCp{a69}"},
      {"artifactory_reference_token", "cmVmdGtu{a56}"},
      {"clojars_token", "CLOJARS_{h60}"},
      {"slack_token", "xoxb-{d12}-{d13}-{a24}"},
      {"slack_app_token", "xapp-1-A{T10}-{d13}-{h64}"},
      {"slack_webhook", "https://hooks.slack.com/services/T{T10}/B{T10}/<{a24}>"},
      {"discord_bot_token", "DISCORD_TOKEN=<MT{a24}.G{u5}.{u38}>"},
      {"discord_webhook", "https://discord.com/api/webhooks/1{d18}/<{u68}>"},
      {"telegram_bot_token", "{d10}:AA{u33}"},
      {"sendgrid_key", "SG.{u22}.{u43}"},
      {"brevo_key", "xkeysib-{h64}-{a16}"},
      {"mailgun_key", "key-{h32}"},
      {"facebook_token", "EAAM{a100}"},
      {"teams_webhook", "/IncomingWebhook/<{h32}>/"},
      {"zapier_webhook", "https://hooks.zapier.com/hooks/catch/{d8}/<{l6}{d1}>"},
      {"tines_webhook", "https://team.tines.com/webhook/{h32}/<{h32}>"},
      {"stripe_key", "sk_live_{a99}"},
      {"stripe_webhook_secret", "whsec_{a32}"},
      {"square_token", "sq0csp-{u43}"},
      {"shopify_token", "shpat_{h32}"},
      {"square_access_token", "EAAA{u60}"},
      {"flutterwave_key", "FLWSECK-{h12}"},
      {"pagarme_key", "ak_live_{a30}"},
      {"checkout_key", "sk_{h8}-{h4}-{h4}-{h4}-{h12}"},
      {"plaid_token", "access-sandbox-{h8}-{h4}-{h4}-{h4}-{h12}"},
      {"ramp_secret", "ramp_sec_{a48}"},
      {"robinhood_key", "rh-api-{h8}-{h4}-{h4}-{h4}-{h12}"},
      {"duffel_token", "duffel_test_{u43}"},
      {"easypost_key", "EZAK{a54}"},
      {"shippo_token", "shippo_live_{h40}"},
      {"flexport_token", "shltm_{u40}"},
      {"fleetbase_key", "flb_live_{a20}"},
      {"recharge_key", "sk_1x1_{h64}"},
      {"vault_token", "hvs.{u91}"},
      {"doppler_token", "dp.st.dev.{a43}"},
      {"onepassword_token", "ops_eyJ{a600}"},
      {"grafana_token", "glsa_{a32}_{h8}"},
      {"sentry_token", "sntryu_{h64}"},
      {"linear_key", "lin_api_{a40}"},
      {"postman_key", "PMAK-{h24}-{h34}"},
      {"grafana_cloud_token", "glc_{b32}"},
      {"grafana_legacy_key", "eyJrIjoi{a70}"},
      {"new_relic_key", "NRAK-{u25}"},
      {"dynatrace_token", "dt0c01.{a24}.{a64}"},
      {"posthog_key", "phx_{a43}"},
      {"rootly_key", "rootly_{h64}"},
      {"prefect_key", "pnu_{a36}"},
      {"readme_key", "rdme_{h70}"},
      {"intra42_secret", "s-s4t2ud-{h64}"},
      {"adafruit_key", "aio_{a28}"},
      {"ubidots_token", "BBFF-{a30}"},
      {"voiceflow_key", "VF.DM.{h24}.{a16}"},
      {"notion_token", "ntn_{a43}"},
      {"airtable_token", "pat{a14}.{h64}"},
      {"figma_token", "figd_{u40}"},
      {"frameio_token", "fio-u-{u64}"},
      {"adobe_client_secret", "p8e-{u32}"},
      {"contentful_token", "CFPAT-{u43}"},
      {"typeform_token", "tfp_{u40}"},
      {"clickup_token", "pk_{d8}_{T32}"},
      {"klaviyo_key", "pk_{h34}"},
      {"bannerbear_key", "bb_pr_{h30}"},
      {"hubspot_token", "pat-na1-{h8}-{h4}-{h4}-{h4}-{h12}"},
      {"salesforce_refresh_token", "5Aep861{a80}"},
      {"zoho_token", "1000.{h32}.{h32}"},
      {"dropbox_token", "sl.u.{u130}"},
      {"teamwork_token", "tkn.v1_{a71}="},
      {"fullstory_key", "na1.{b100}"},
      {"clickhouse_key", "4b1d{a38}"},
      {"onepassword_secret_key", "A3-{T6}-{T11}-{T5}-{T5}-{T5}"},
      {"new_relic_license_key", "{h32}FFFFNRAL"},
      {"maxmind_key", "{a6}_{a29}_mmk"},
      {"authress_key", "sc_{a15}.{a4}.acc_{l12}.{b64}"},
      {"mapbox_secret_token", "sk.eyJ{a70}.{u22}"},
      {"private_key", "-----BEGIN PRIVATE KEY-----\n<MII{b61}\n{b64}\n{b24}>\n-----END PRIVATE KEY-----"},
      {"age_secret_key", "AGE-SECRET-KEY-1{E58}"},
      {"url_password", "postgres://app:<{a15}{d1}>@db/orders"},
      {"us_social_security_number", "{n3}-{n2}-{n4}"},
      {"email_address", "{l6}.{l5}@{l8}.org"},
  });

  std::mt19937_64 random_;
};

}  // namespace penstock::redaction
