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
      {"github_token", "ghp_{a36}"},
      {"github_fine_grained_token", "github_pat_{a22}_{a59}"},
      {"gitlab_token", "glpat-{u20}"},
      {"gitlab_service_token", "glrt-{u20}"},
      {"azure_devops_token", "{a76}AZDO{a4}"},
      {"atlassian_token", "ATATT3{u177}={H8}"},
      {"circleci_token", "CCIPAT_{a22}_{h40}"},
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
      {"penstock_grant_token", "psgrant_{h64}"},
      {"npm_token", "npm_{a36}"},
      {"pypi_token", "pypi-AgEIcHlwaS5vcmc{u150}"},
      {"rubygems_key", "rubygems_{h48}"},
      {"crates_io_token", "cio{a32}"},
      {"docker_token", "dckr_pat_{u27}"},
      {"nuget_key", "oy2{l43}"},
      {"slack_token", "xoxb-{d12}-{d13}-{a24}"},
      {"slack_app_token", "xapp-1-A{T10}-{d13}-{h64}"},
      {"slack_webhook", "https://hooks.slack.com/services/T{T10}/B{T10}/<{a24}>"},
      {"discord_bot_token", "DISCORD_TOKEN=<MT{a24}.G{u5}.{u38}>"},
      {"discord_webhook", "https://discord.com/api/webhooks/1{d18}/<{u68}>"},
      {"telegram_bot_token", "{d10}:AA{u33}"},
      {"sendgrid_key", "SG.{u22}.{u43}"},
      {"stripe_key", "sk_live_{a99}"},
      {"stripe_webhook_secret", "whsec_{a32}"},
      {"square_token", "sq0csp-{u43}"},
      {"shopify_token", "shpat_{h32}"},
      {"vault_token", "hvs.{u91}"},
      {"doppler_token", "dp.st.dev.{a43}"},
      {"onepassword_token", "ops_eyJ{a600}"},
      {"grafana_token", "glsa_{a32}_{h8}"},
      {"sentry_token", "sntryu_{h64}"},
      {"linear_key", "lin_api_{a40}"},
      {"postman_key", "PMAK-{h24}-{h34}"},
      {"private_key", "-----BEGIN PRIVATE KEY-----\n<MII{b61}\n{b64}\n{b24}>\n-----END PRIVATE KEY-----"},
      {"age_secret_key", "AGE-SECRET-KEY-1{E58}"},
      {"url_password", "postgres://app:<{a15}{d1}>@db/orders"},
      {"us_social_security_number", "{n3}-{n2}-{n4}"},
      {"email_address", "{l6}.{l5}@{l8}.org"},
  });

  std::mt19937_64 random_;
};

}  // namespace penstock::redaction
