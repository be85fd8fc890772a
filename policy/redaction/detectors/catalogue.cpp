#include "policy/redaction/detectors/catalogue.hpp"

#include "policy/redaction/detectors/longest_match.hpp"
#include "policy/redaction/detectors/validators.hpp"

namespace penstock::redaction {
namespace {

constexpr std::string_view base64url_bytes = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";
constexpr std::string_view base64_bytes = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_+/";
constexpr std::string_view number_bytes = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_.";
// A presigned URL shows its key id, with a scope or another parameter after it.
constexpr std::string_view presigned_bytes = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz/%&";

constexpr Literals aws_hosts = {"amazonaws.com", "amazonaws.com.cn", "api.aws", "on.aws", "aws.amazon.com"};
constexpr Literals google_hosts = {"googleapis.com", "google.com",         "gcr.io",        "pkg.dev",
                                   "run.app",        "cloudfunctions.net", "firebaseio.com"};
constexpr Literals github_hosts = {"github.com", "githubusercontent.com", "ghcr.io", "githubcopilot.com", "ghe.com",
                                   "github.ai"};
constexpr Literals slack_hosts = {"slack.com", "slack-gov.com"};
constexpr Literals discord_hosts = {"discord.com", "discordapp.com", "discord.gg"};

// Beyond long_token_size, so that a part which the edge cuts short, and so does not match, still leaves a long match.
constexpr std::size_t max_shown = long_token_size + 128;

consteval Detector measured(Detector detector) {
  detector.longest = std::min(LongestMatch::of(detector.pattern), max_shown);
  return detector;
}

/// A key that starts with its anchor.
consteval Detector prefixed(std::string_view name, Literals anchors, std::string_view pattern, Literals hosts = {}) {
  return measured({.name = name, .anchors = anchors, .pattern = pattern, .hosts = hosts});
}

/// The same, with a prefix short enough to turn up in random base64: the key must end the run.
consteval Detector short_prefixed(std::string_view name, Literals anchors, std::string_view pattern,
                                  Literals hosts = {}) {
  Detector detector = prefixed(name, anchors, pattern, hosts);
  detector.not_after = base64url_bytes;
  return detector;
}

// In patterns, \w is [0-9A-Za-z_]. A length that varies has no upper bound, since vendors lengthen their tokens.
constexpr auto catalogue = std::to_array<Detector>({
    // Cloud
    measured({.name = "aws_access_key_id",
              .anchors = {"AKIA", "ASIA"},
              .pattern = "(A[KS]IA[A-Z2-7]{16})",
              .not_after = presigned_bytes,
              .hosts = aws_hosts}),
    measured(
        {.name = "aws_secret_access_key",
         .anchors = {"SECRET_ACCESS_KEY", "secret_access_key", "SecretAccessKey", "secretAccessKey", "AWS_SECRET_KEY",
                     "aws_secret_key"},
         .pattern =
             R"((?:SECRET_ACCESS_KEY|secret_access_key|[Ss]ecretAccessKey|AWS_SECRET_KEY|aws_secret_key)[ \t"'\\:=>]{1,24}([0-9A-Za-z+/]{40}))",
         .not_before = "",
         .not_after = base64_bytes,
         .hosts = aws_hosts}),
    measured({.name = "aws_session_token",
              .anchors = {"AWS_SESSION_TOKEN", "aws_session_token", "SessionToken"},
              .pattern =
                  R"((?:AWS_SESSION_TOKEN|aws_session_token|SessionToken)[ \t"'\\:=>]{1,24}([FI][0-9A-Za-z+/]{199,}))",
              .not_after = "",
              .hosts = aws_hosts}),
    prefixed("aws_bedrock_api_key", {"ABSKQmVkcm9ja0FQSUtleS"}, "(ABSKQmVkcm9ja0FQSUtleS[0-9A-Za-z+/]{60,})",
             aws_hosts),
    short_prefixed("google_api_key", {"AIza"}, R"((AIza[\w-]{35}))", google_hosts),
    prefixed("google_access_token", {"ya29."}, R"((ya29\.(?:[a-z]\.)?[\w-]{50,}))", google_hosts),
    prefixed("google_client_secret", {"GOCSPX-"}, R"((GOCSPX-[\w-]{28}))", google_hosts),
    prefixed("azure_storage_key", {"AccountKey="}, "AccountKey=([0-9A-Za-z+/]{86}==)",
             {"windows.net", "azure.com", "azure.net"}),
    prefixed("azure_shared_access_key", {"SharedAccessKey="}, "SharedAccessKey=([0-9A-Za-z+/]{43}=)",
             {"windows.net", "azure.com", "azure-devices.net"}),
    prefixed("digitalocean_token", {"dop_v1_", "doo_v1_", "dor_v1_"}, "(do[por]_v1_[0-9a-f]{64})",
             {"digitalocean.com"}),
    prefixed("databricks_token", {"dapi"}, "(dapi[0-9a-f]{32})", {"databricks.com", "azuredatabricks.net"}),
    prefixed("netlify_token", {"nfp_"}, "(nfp_[0-9A-Za-z]{36})", {"netlify.com"}),
    prefixed("supabase_key", {"sbp_", "sb_secret_"}, R"((sbp_[0-9a-f]{40}|sb_secret_[\w-]{31,}))",
             {"supabase.com", "supabase.co"}),
    prefixed("planetscale_token", {"pscale_"}, R"((pscale_(?:tkn|pw|oauth)_[\w-]{32,}))",
             {"planetscale.com", "psdb.cloud"}),
    prefixed("tailscale_key", {"tskey-"}, "(tskey-[a-z]{3,8}-[0-9A-Za-z]{8,24}-[0-9A-Za-z]{24,})", {"tailscale.com"}),
    prefixed("pulumi_token", {"pul-"}, "(pul-[0-9a-f]{40})"),
    measured({.name = "terraform_token",
              .anchors = {".atlasv1."},
              .lead = 14,
              .pattern = R"(([0-9A-Za-z]{14}\.atlasv1\.[\w-]{60,}))"}),

    // Source hosting. A wrong checksum does not excuse a token whose prefix and length are already unmistakable.
    short_prefixed("github_token", {"ghp_", "gho_", "ghu_", "ghs_", "ghr_"}, "(gh[pousr]_[0-9A-Za-z]{36,})",
                   github_hosts),
    prefixed("github_fine_grained_token", {"github_pat_"}, "(github_pat_[0-9A-Za-z]{22}_[0-9A-Za-z]{59})",
             github_hosts),
    prefixed("gitlab_token", {"glpat-"}, R"((glpat-[\w-]{20,}(?:\.[0-9a-z]{2})?(?:\.[0-9a-z]{9})?))"),
    prefixed("gitlab_service_token", {"gldt-", "glrt-", "glrtr-", "glcbt-", "glptt-", "gloas-", "glagent-", "glsoat-"},
             R"((gl(?:dt|rtr?|cbt|ptt|oas|agent|soat)-[\w-]{20,}(?:\.[0-9a-z]{2})?(?:\.[0-9a-z]{9})?))"),
    measured({.name = "azure_devops_token",
              .anchors = {"AZDO"},
              .lead = 76,
              .pattern = "([0-9A-Za-z]{76}AZDO[0-9A-Za-z]{4})",
              .not_after = base64_bytes,
              .hosts = {"azure.com", "visualstudio.com"}}),
    prefixed("atlassian_token", {"ATATT3", "ATCTT3"}, R"((AT[AC]TT3[\w-]{150,}=[0-9A-F]{8}))",
             {"atlassian.com", "atlassian.net", "bitbucket.org"}),
    prefixed("circleci_token", {"CCIPAT_", "CCIPRJ_"}, "(CCIP(?:AT|RJ)_[0-9A-Za-z]{20,24}_[0-9a-f]{40})",
             {"circleci.com"}),

    // Model providers
    prefixed("anthropic_key", {"sk-ant-"}, R"((sk-ant-[a-z]{3,8}[0-9]{2}-[\w-]{40,}))",
             {"anthropic.com", "claude.ai", "claude.com"}),
    prefixed("openai_key", {"sk-proj-", "sk-svcacct-", "sk-admin-"}, R"((sk-(?:proj|svcacct|admin)-[\w-]{40,}))",
             {"openai.com"}),
    measured({.name = "openai_legacy_key",
              .anchors = {"T3BlbkFJ"},
              .lead = 23,
              .pattern = "(sk-[0-9A-Za-z]{20}T3BlbkFJ[0-9A-Za-z]{20})",
              .hosts = {"openai.com"}}),
    short_prefixed("huggingface_token", {"hf_"}, "(hf_[0-9A-Za-z]{34})",
                   {"huggingface.co", "hf.co", "hf.space", "huggingface.cloud"}),
    prefixed("groq_key", {"gsk_"}, "(gsk_[0-9A-Za-z]{52})", {"groq.com"}),
    prefixed("openrouter_key", {"sk-or-v1-"}, "(sk-or-v1-[0-9a-f]{64})", {"openrouter.ai"}),
    prefixed("xai_key", {"xai-"}, "(xai-[0-9A-Za-z]{80})", {"x.ai"}),
    prefixed("perplexity_key", {"pplx-"}, "(pplx-[0-9A-Za-z]{48})", {"perplexity.ai"}),
    short_prefixed("replicate_token", {"r8_"}, "(r8_[0-9A-Za-z]{37})", {"replicate.com", "r8.im"}),
    prefixed("nvidia_key", {"nvapi-"}, R"((nvapi-[\w-]{64}))", {"nvidia.com", "nvcr.io"}),
    prefixed("langsmith_key", {"lsv2_"}, "(lsv2_(?:pt|sk)_[0-9a-f]{32}_[0-9a-f]{10})"),

    // This proxy's own, which must stay out of records even once the grant has ended
    prefixed("penstock_grant_token", {"psgrant_"}, "(psgrant_[0-9a-f]{64})"),

    // Package registries
    prefixed("npm_token", {"npm_"}, "(npm_[0-9A-Za-z]{36})"),
    prefixed("pypi_token", {"pypi-Ag"}, R"((pypi-Ag[\w-]{83,}))", {"pypi.org"}),
    prefixed("rubygems_key", {"rubygems_"}, "(rubygems_[0-9a-f]{48})", {"rubygems.org"}),
    measured({.name = "crates_io_token",
              .anchors = {"cio"},
              .pattern = "(cio[0-9A-Za-z]{32})",
              .not_before = base64_bytes,
              .not_after = base64_bytes,
              .hosts = {"crates.io"}}),
    prefixed("docker_token", {"dckr_pat_", "dckr_oat_"}, R"((dckr_[po]at_[\w-]{27,}))", {"docker.com", "docker.io"}),
    short_prefixed("nuget_key", {"oy2"}, "(oy2[a-z2-7]{43})", {"nuget.org"}),

    // Chat and mail
    prefixed("slack_token", {"xoxb-", "xoxp-", "xoxa-", "xoxc-", "xoxe-", "xoxr-", "xoxs-"},
             "(xox[bpacers]-(?:[0-9]{1,16}-){1,3}[0-9A-Za-z]{20,})", slack_hosts),
    prefixed("slack_app_token", {"xapp-"}, "(xapp-[0-9]-[A-Z0-9]{9,13}-[0-9]{10,16}-[0-9a-f]{64})", slack_hosts),
    prefixed("slack_webhook", {"hooks.slack.com/"},
             R"(hooks\.slack\.com/services/T[A-Z0-9]{8,12}/B[A-Z0-9]{8,12}/([0-9A-Za-z]{24}))", slack_hosts),
    prefixed("discord_bot_token", {"Bot ", "DISCORD_", "discord_"},
             R"((?:Bot |(?:DISCORD|discord)_\w{1,16}[ \t"'\\:=]{1,8})([MNO][\w-]{22,27}\.[\w-]{6}\.[\w-]{27,40}))",
             discord_hosts),
    prefixed("discord_webhook", {"discord.com/api/", "discordapp.com/api/"},
             R"(discord(?:app)?\.com/api/(?:v[0-9]{1,2}/)?webhooks/[0-9]{17,20}/([\w-]{60,}))", discord_hosts),
    measured({.name = "telegram_bot_token",
              .anchors = {":AA"},
              .lead = 12,
              .pattern = R"(([0-9]{8,12}:AA[\w-]{32,33}))",
              .not_after = base64_bytes,
              .hosts = {"telegram.org"}}),
    prefixed("sendgrid_key", {"SG."}, R"((SG\.[\w-]{22}\.[\w-]{43}))", {"sendgrid.com", "sendgrid.net"}),

    // Payments
    prefixed("stripe_key", {"sk_live_", "rk_live_", "sk_test_", "rk_test_"}, "([sr]k_(?:live|test)_[0-9A-Za-z]{24,})",
             {"stripe.com"}),
    prefixed("stripe_webhook_secret", {"whsec_"}, "(whsec_[0-9A-Za-z+/]{32,})"),
    prefixed("square_token", {"sq0atp-", "sq0csp-"}, R"((sq0(?:atp-[\w-]{22}|csp-[\w-]{43})))",
             {"squareup.com", "squareupsandbox.com"}),
    prefixed("shopify_token", {"shpat_", "shpca_", "shppa_", "shpss_"}, "(shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32})",
             {"shopify.com", "myshopify.com"}),

    // Secret stores and developer services
    prefixed("vault_token", {"hvs.", "hvb.", "hvr."}, R"((hv[sbr]\.[\w-]{24,}))"),
    prefixed("doppler_token", {"dp.pt.", "dp.st.", "dp.ct.", "dp.sa."},
             R"((dp\.(?:pt|st|ct|sa)\.(?:[a-z0-9_-]{2,35}\.)?[0-9A-Za-z]{40,44}))", {"doppler.com"}),
    prefixed("onepassword_token", {"ops_eyJ"}, R"((ops_eyJ[\w+/-]{200,}))",
             {"1password.com", "1password.eu", "1password.ca"}),
    prefixed("grafana_token", {"glsa_"}, "(glsa_[0-9A-Za-z]{32}_[0-9a-f]{8})"),
    prefixed("sentry_token", {"sntryu_", "sntrys_"},
             "(sntryu_[0-9a-f]{64}|sntrys_eyJ[0-9A-Za-z+/=]{40,}_[0-9A-Za-z+/]{43})"),
    prefixed("linear_key", {"lin_api_"}, "(lin_api_[0-9A-Za-z]{40})", {"linear.app"}),
    prefixed("postman_key", {"PMAK-"}, "(PMAK-[0-9a-f]{24}-[0-9a-f]{34})", {"postman.com", "getpostman.com"}),

    // Formats of no one vendor
    measured({.name = "private_key",
              .anchors = {"-----BEGIN "},
              .pattern = "(-----BEGIN (?:[A-Z0-9]{2,10} ){0,2}PRIVATE KEY(?: BLOCK)?-----)",
              .not_before = "",
              .not_after = "",
              .opens_block = true}),
    prefixed("age_secret_key", {"AGE-SECRET-KEY-1"}, "(AGE-SECRET-KEY-1[02-9AC-HJ-NP-Z]{58})"),
    measured({.name = "jwt",
              .anchors = {"eyJ", "ewog"},
              .pattern = R"((e(?:yJ|wog)[\w-]{12,}(?:\.e[wy][\w-]{8,}(?:\.[\w-]{40,})?)?))",
              .not_after = "",
              .validate = is_jwt}),
    measured({.name = "url_password",
              .anchors = {"://"},
              .pattern = R"(://[\w.~%+$-]{0,64}:([\w.~%+$!&()*,;=:^-]{3,128})@[\w\[])",
              .not_before = "",
              .not_after = "",
              .validate = is_url_password}),

    // Personal data
    measured({.name = "card_number",
              .group = DetectorGroup::pii,
              .pattern = R"(([2-6]\d{3}(?:\d{10,15}|(?: \d{4}){3}|(?:-\d{4}){3}| \d{6} \d{4,5}|-\d{6}-\d{4,5})))",
              .not_before = number_bytes,
              .not_after = base64url_bytes,
              .validate = is_card_number}),
    // The country sets the length here, so that a word after the number cannot be taken for more of it.
    measured({.name = "iban",
              .group = DetectorGroup::pii,
              .pattern = R"((NO\d\d(?: ?[A-Z\d]){11})"
                         R"(|BE\d\d(?: ?[A-Z\d]){12})"
                         R"(|(?:DK|FI|FO|GL|NL|SD)\d\d(?: ?[A-Z\d]){14})"
                         R"(|(?:MK|SI)\d\d(?: ?[A-Z\d]){15})"
                         R"(|(?:AT|BA|EE|KZ|LT|LU|XK)\d\d(?: ?[A-Z\d]){16})"
                         R"(|(?:CH|HR|LI|LV)\d\d(?: ?[A-Z\d]){17})"
                         R"(|(?:BG|BH|CR|DE|GB|GE|IE|ME|RS|VA)\d\d(?: ?[A-Z\d]){18})"
                         R"(|(?:AE|GI|IL|IQ|TL)\d\d(?: ?[A-Z\d]){19})"
                         R"(|(?:AD|CZ|ES|MD|PK|RO|SA|SE|SK|TN|VG)\d\d(?: ?[A-Z\d]){20})"
                         R"(|(?:LY|PT|ST)\d\d(?: ?[A-Z\d]){21})"
                         R"(|(?:IS|TR)\d\d(?: ?[A-Z\d]){22})"
                         R"(|(?:BI|DJ|FR|GR|IT|MC|MR|SM)\d\d(?: ?[A-Z\d]){23})"
                         R"(|(?:AL|AZ|BY|CY|DO|GT|HU|LB|PL|SV)\d\d(?: ?[A-Z\d]){24})"
                         R"(|(?:BR|EG|PS|QA|UA)\d\d(?: ?[A-Z\d]){25})"
                         R"(|(?:JO|KW|MU)\d\d(?: ?[A-Z\d]){26})"
                         R"(|(?:MT|SC)\d\d(?: ?[A-Z\d]){27})"
                         R"(|LC\d\d(?: ?[A-Z\d]){28})"
                         R"(|RU\d\d(?: ?[A-Z\d]){29})"
                         ")",
              .validate = is_iban}),
    measured({.name = "us_social_security_number",
              .group = DetectorGroup::pii,
              .pattern = R"((\d{3}-\d{2}-\d{4}))",
              .not_before = number_bytes,
              .not_after = base64url_bytes,
              .validate = is_social_security_number}),
    measured({.name = "email_address",
              .group = DetectorGroup::pii,
              .anchors = {"@"},
              .lead = 64,
              .pattern = R"((\w[\w.+-]{0,63}@(?:[0-9A-Za-z][0-9A-Za-z-]{0,62}\.){1,4}[A-Za-z]{2,24}))",
              .validate = is_email_address}),
});

}  // namespace

std::span<const Detector> detector_catalogue() { return catalogue; }

}  // namespace penstock::redaction
