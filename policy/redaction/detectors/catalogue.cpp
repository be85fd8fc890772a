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

/// The same, with a short prefix that is all base64 digits: the key must be the whole run.
consteval Detector digit_prefixed(std::string_view name, Literals anchors, std::string_view pattern,
                                  Literals hosts = {}) {
  Detector detector = prefixed(name, anchors, pattern, hosts);
  detector.not_before = base64_bytes;
  detector.not_after = base64_bytes;
  return detector;
}

// In patterns, \w is [0-9A-Za-z_]. A length that varies has no upper bound, since vendors lengthen their tokens.
constexpr auto catalogue = std::to_array<Detector>({
    // Cloud
    measured({.name = "aws_access_key_id",
              .anchors = {"AKIA", "ASIA", "ABIA", "ACCA"},
              .pattern = "(A(?:[KSB]IA|CCA)[A-Z2-7]{16})",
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
    prefixed("aws_bedrock_api_key", {"ABSKQmVkcm9ja0FQSUtleS"}, "(ABSKQmVkcm9ja0FQSUtleS[0-9A-Za-z+/]{60,}={0,2})",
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
    prefixed("databricks_token", {"dapi"}, "(dapi[0-9a-f]{32}(?:-[0-9])?)", {"databricks.com", "azuredatabricks.net"}),
    prefixed("netlify_token", {"nfp_"}, "(nfp_[0-9A-Za-z]{36})", {"netlify.com"}),
    prefixed("supabase_key", {"sbp_", "sb_secret_"}, R"((sbp_[0-9a-f]{40}|sb_secret_[\w-]{31,}))",
             {"supabase.com", "supabase.co"}),
    prefixed("planetscale_token", {"pscale_"}, R"((pscale_(?:tkn|pw|oauth)_[\w.-]{32,}))",
             {"planetscale.com", "psdb.cloud"}),
    prefixed("tailscale_key", {"tskey-"}, "(tskey-[a-z]{3,8}-[0-9A-Za-z]{8,24}-[0-9A-Za-z]{24,})", {"tailscale.com"}),
    prefixed("pulumi_token", {"pul-"}, "(pul-[0-9a-f]{40})"),
    measured({.name = "terraform_token",
              .anchors = {".atlasv1."},
              .lead = 14,
              .pattern = R"(([0-9A-Za-z]{14}\.atlasv1\.[\w-]{60,}))"}),
    prefixed("google_auth_key", {"AQ."}, R"((AQ\.[\w-]{40,}))", google_hosts),
    prefixed("aws_bedrock_short_term_key", {"bedrock-api-key-"}, "(bedrock-api-key-[0-9A-Za-z+/]{40,}={0,2})",
             aws_hosts),
    measured({.name = "entra_client_secret",
              .anchors = {"7Q~", "8Q~"},
              .lead = 3,
              .pattern = R"(([\w~.-]{3}[78]Q~[\w~.-]{31,34}))",
              .hosts = {"microsoftonline.com", "microsoftonline.us", "microsoft.com", "windows.net", "azure.com",
                        "chinacloudapi.cn", "ciamlogin.com", "b2clogin.com"}}),
    prefixed("entra_refresh_token", {"0.A", "1.A"},
             R"(([01]\.A[\w-]{50,}(?:\.[0-9])?\.Ag[\w-]{250,}(?:\.A[\w-]{200,})?))",
             {"microsoftonline.com", "microsoftonline.us", "microsoft.com", "windows.net", "chinacloudapi.cn",
              "ciamlogin.com"}),
    measured({.name = "azure_registry_key",
              .anchors = {"+ACR"},
              .lead = 42,
              .pattern = R"(([0-9A-Za-z+/]{42}\+ACR[0-9A-Za-z]{6}))",
              .not_before = base64_bytes,
              .not_after = base64_bytes,
              .hosts = {"azurecr.io"}}),
    prefixed("yandex_iam_token", {"t1."}, R"((t1\.[\w-]{20,}={0,2}\.[\w-]{86}))", {"yandex.net", "yandexcloud.net"}),
    short_prefixed("fly_token", {"fo1_", "fm1a_", "fm1r_", "fm2_"},
                   R"((fo1_[\w-]{43}|fm(?:1[ar]|2)_[0-9A-Za-z+/]{100,}={0,2}))", {"fly.io", "machines.dev"}),
    digit_prefixed("alibaba_access_key_id", {"LTAI"}, "(LTAI[0-9A-Za-z]{20})", {"aliyuncs.com"}),
    digit_prefixed("yandex_api_key", {"AQVN"}, R"((AQVN[\w-]{35,38}))", {"yandex.net", "yandexcloud.net"}),
    prefixed("cloudflare_token", {"cfut_", "cfat_", "cfk_"}, "(cf(?:ut|at|k)_[0-9A-Za-z]{48})", {"cloudflare.com"}),
    prefixed("cloudflare_origin_ca_key", {"v1.0-"}, R"((v1\.0-[0-9a-f]{24}-[0-9a-f]{146}))", {"cloudflare.com"}),
    prefixed("heroku_key", {"HRKU-"}, R"((HRKU-[\w-]{36,}))", {"heroku.com"}),
    prefixed("deno_token", {"ddp_", "ddw_"}, "(dd[pw]_[0-9A-Za-z]{36})", {"deno.com", "deno.dev"}),
    prefixed("scalingo_token", {"tk-us-"}, R"((tk-us-[\w-]{48}))", {"scalingo.com"}),
    prefixed("salad_key", {"salad_cloud_"}, "(salad_cloud_[0-9A-Za-z]{1,7}_[0-9A-Za-z]{7,})", {"salad.com"}),
    prefixed("openshift_token", {"sha256~"}, R"((sha256~[\w-]{43}))"),
    prefixed("portainer_token", {"ptr_"}, "(ptr_[0-9A-Za-z+/]{43}=)"),
    prefixed("defined_networking_key", {"dnkey-"}, R"((dnkey-[\w-]{26}-[\w-]{52}))", {"defined.net"}),
    prefixed("infracost_key", {"ico-"}, "(ico-[0-9A-Za-z]{32})", {"infracost.io"}),
    prefixed("settlemint_token", {"sm_aat_", "sm_pat_", "sm_sat_"}, "(sm_[aps]at_[0-9A-Za-z]{16})"),

    // Source hosting. A wrong checksum does not excuse a token whose prefix and length are already unmistakable.
    short_prefixed("github_token", {"ghp_", "gho_", "ghu_", "ghs_", "ghr_"}, "(gh[pousr]_[0-9A-Za-z]{36,})",
                   github_hosts),
    prefixed("github_fine_grained_token", {"github_pat_"}, "(github_pat_[0-9A-Za-z]{22}_[0-9A-Za-z]{59})",
             github_hosts),
    prefixed("gitlab_token", {"glpat-"}, R"((glpat-[\w-]{20,}(?:\.[0-9a-z]{2})?(?:\.[0-9a-z]{9})?))"),
    prefixed(
        "gitlab_service_token",
        {"gldt-", "glrt-", "glrtr-", "glcbt-", "glptt-", "gloas-", "glagent-", "glsoat-", "glft-", "glffct-", "glimt-"},
        R"((gl(?:dt|rtr?|cbt|ptt|oas|agent|soat|ft|ffct|imt)-[\w-]{20,}(?:\.[0-9a-z]{2})?(?:\.[0-9a-z]{9})?))"),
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
    prefixed("github_installation_token", {"ghs_"}, R"((ghs_[0-9A-Za-z]{1,24}_eyJ[\w-]{12,}(?:\.[\w-]{8,}){0,2}))",
             github_hosts),
    prefixed("sourcegraph_token", {"sgp_"}, "(sgp_(?:[0-9A-Fa-f]{16}_|local_)?[0-9A-Fa-f]{40})"),
    prefixed("gitlab_runner_registration_token", {"GR1348941"}, R"((GR1348941[\w-]{20}))"),
    digit_prefixed("bitbucket_app_password", {"ATBB"}, "(ATBB[0-9A-Za-z]{32})", {"bitbucket.org"}),
    prefixed("buildkite_token", {"bkua_"}, "(bkua_[0-9a-z]{40,})", {"buildkite.com"}),
    prefixed("harness_key", {"pat.", "sat."}, R"(([ps]at\.[\w-]{22}\.[0-9A-Za-z]{24}\.[0-9A-Za-z]{20}))"),
    prefixed("octopus_key", {"API-"}, "(API-[0-9A-Z]{26,32})"),
    prefixed("sourcegraph_cody_key", {"slk_"}, "(slk_[0-9a-f]{64})", {"sourcegraph.com"}),
    prefixed("sonar_token", {"sqco_"}, "(sqco_[0-9A-Za-z]{59})", {"sonarcloud.io", "sonarqube.us"}),
    prefixed("endor_labs_key", {"endr+"}, R"((endr\+[\w-]{16}))", {"endorlabs.com"}),
    prefixed("trufflehog_secret", {"thog-secret-"}, "(thog-secret-[0-9a-f]{32})"),

    // Model providers
    prefixed("anthropic_key", {"sk-ant-"}, R"((sk-ant-[a-z]{3,8}[0-9]{2}-[\w-]{40,}))",
             {"anthropic.com", "claude.ai", "claude.com"}),
    prefixed("openai_key", {"sk-proj-", "sk-svcacct-", "sk-service-", "sk-admin-"},
             R"((sk-(?:proj|svcacct|service|admin)-[\w-]{40,}))", {"openai.com"}),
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
    prefixed("huggingface_organization_token", {"api_org_"}, "(api_org_[0-9A-Za-z]{34})", {"huggingface.co", "hf.co"}),
    prefixed("langfuse_key", {"sk-lf-"}, "(sk-lf-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"),
    prefixed("pinecone_key", {"pcsk_"}, "(pcsk_[0-9A-Za-z]{5,6}_[0-9A-Za-z]{63})", {"pinecone.io"}),
    prefixed("deepseek_key", {"sk-"}, "(sk-[0-9a-f]{32})"),
    prefixed("elevenlabs_key", {"sk_"}, "(sk_[0-9a-f]{48})", {"elevenlabs.io"}),
    prefixed("photoroom_key", {"sk_pr_"}, "(sk_pr_[0-9A-Za-z]{1,64}_[0-9a-f]{40})", {"photoroom.com"}),
    prefixed("apify_token", {"apify_api_"}, "(apify_api_[0-9A-Za-z]{36})", {"apify.com", "apify.actor"}),
    short_prefixed("nightfall_key", {"NF-"}, "(NF-[0-9A-Za-z]{32})", {"nightfall.ai"}),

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
    digit_prefixed("artifactory_key", {"AKCp"}, "(AKCp[0-9A-Za-z]{69})"),
    prefixed("artifactory_reference_token", {"cmVmdGtu"}, "(cmVmdGtu[0-9A-Za-z]{56})"),
    prefixed("clojars_token", {"CLOJARS_"}, "(CLOJARS_[0-9a-z]{60})", {"clojars.org"}),

    // Chat and mail
    prefixed("slack_token", {"xoxb-", "xoxp-", "xoxa-", "xoxc-", "xoxe-", "xoxo-", "xoxr-", "xoxs-"},
             "(xox[bpaceors]-(?:[0-9]{1,16}-){1,3}[0-9A-Za-z]{20,})", slack_hosts),
    prefixed("slack_app_token", {"xapp-"}, "(xapp-[0-9]-[A-Z0-9]{9,13}-[0-9]{10,16}-[0-9a-f]{64})", slack_hosts),
    prefixed("slack_webhook", {"hooks.slack.com/"},
             R"(hooks\.slack\.com/(?:services|workflows|triggers)/[TE][A-Z0-9]{8,12})"
             R"((?:/[A-Z0-9]{9,19}){1,2}/([0-9A-Za-z]{23,32}))",
             slack_hosts),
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
    prefixed("brevo_key", {"xkeysib-"}, "(xkeysib-[0-9a-f]{64}-[0-9A-Za-z]{16})", {"brevo.com", "sendinblue.com"}),
    measured({.name = "mailgun_key",
              .anchors = {"key-"},
              .pattern = "(key-[0-9a-f]{32})",
              .not_before = base64_bytes,
              .not_after = number_bytes,
              .hosts = {"mailgun.net"}}),
    digit_prefixed("facebook_token", {"EAAM", "EAAC"}, "(EAA[MC][0-9A-Za-z]{100,})", {"facebook.com"}),
    measured({.name = "teams_webhook",
              .anchors = {"/IncomingWebhook/"},
              .pattern = "/IncomingWebhook/([0-9a-f]{32})/",
              .not_before = "",
              .not_after = "",
              .hosts = {"office.com"}}),
    prefixed("zapier_webhook", {"hooks.zapier.com/"}, R"(hooks\.zapier\.com/hooks/catch/[0-9]{5,10}/([0-9a-z]{6,8}))",
             {"zapier.com"}),
    prefixed("tines_webhook", {"tines.com/webhook/"}, R"(tines\.com/webhook/[0-9a-z]{32}/([0-9a-z]{32}))",
             {"tines.com"}),

    // Payments
    prefixed("stripe_key", {"sk_live_", "rk_live_", "sk_test_", "rk_test_", "sk_prod_", "rk_prod_"},
             "([sr]k_(?:live|test|prod)_[0-9A-Za-z]{24,})", {"stripe.com"}),
    prefixed("stripe_webhook_secret", {"whsec_"}, "(whsec_[0-9A-Za-z+/]{32,})"),
    prefixed("square_token", {"sq0atp-", "sq0csp-"}, R"((sq0(?:atp-[\w-]{22}|csp-[\w-]{43})))",
             {"squareup.com", "squareupsandbox.com"}),
    prefixed("shopify_token", {"shpat_", "shpca_", "shppa_", "shpss_"}, "(shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32})",
             {"shopify.com", "myshopify.com"}),
    digit_prefixed("square_access_token", {"EAAA"}, R"((EAAA[\w-]{60}))", {"squareup.com", "squareupsandbox.com"}),
    prefixed("flutterwave_key", {"FLWSECK-", "FLWSECK_TEST-"}, "(FLWSECK(?:_TEST)?-[0-9a-z]{12,})",
             {"flutterwave.com"}),
    prefixed("pagarme_key", {"ak_live_"}, "(ak_live_[0-9A-Za-z]{30})", {"pagar.me"}),
    prefixed("checkout_key", {"sk_"}, "(sk_(?:test_)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"),
    prefixed("plaid_token", {"access-sandbox-", "access-development-", "access-production-"},
             "(access-(?:sandbox|development|production)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})", {"plaid.com"}),
    prefixed("ramp_secret", {"ramp_sec_"}, "(ramp_sec_[0-9A-Za-z]{48})", {"ramp.com"}),
    prefixed("robinhood_key", {"rh-api-"}, "(rh-api-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})", {"robinhood.com"}),
    prefixed("duffel_token", {"duffel_test_", "duffel_live_"}, R"((duffel_(?:test|live)_[\w-]{43}))", {"duffel.com"}),
    digit_prefixed("easypost_key", {"EZAK", "EZTK"}, "(EZ[AT]K[0-9A-Za-z]{54})", {"easypost.com"}),
    prefixed("shippo_token", {"shippo_live_", "shippo_test_"}, "(shippo_(?:live|test)_[0-9A-Fa-f]{40})",
             {"goshippo.com"}),
    prefixed("flexport_token", {"shltm_"}, R"((shltm_[\w-]{40}))", {"flexport.com"}),
    prefixed("fleetbase_key", {"flb_live_"}, "(flb_live_[0-9A-Za-z]{20})"),
    prefixed("recharge_key", {"sk_"}, "(sk_(?:test_)?[0-9]{1,2}x[123]_[0-9a-f]{64})", {"rechargeapps.com"}),

    // Secret stores and developer services
    prefixed("vault_token", {"hvs.", "hvb.", "hvr."}, R"((hv[sbr]\.[\w-]{24,}))"),
    prefixed("doppler_token", {"dp.pt.", "dp.st.", "dp.ct.", "dp.sa.", "dp.scim.", "dp.audit."},
             R"((dp\.(?:pt|st|ct|sa|scim|audit)\.(?:[a-z0-9_-]{2,35}\.)?[0-9A-Za-z]{40,44}))", {"doppler.com"}),
    prefixed("onepassword_token", {"ops_eyJ"}, R"((ops_eyJ[\w+/-]{200,}))",
             {"1password.com", "1password.eu", "1password.ca"}),
    prefixed("grafana_token", {"glsa_"}, "(glsa_[0-9A-Za-z]{32}_[0-9A-Fa-f]{8})"),
    prefixed("sentry_token", {"sntryu_", "sntrys_"},
             "(sntryu_[0-9a-f]{64}|sntrys_eyJ[0-9A-Za-z+/=]{40,}_[0-9A-Za-z+/]{43})"),
    prefixed("linear_key", {"lin_api_"}, "(lin_api_[0-9A-Za-z]{40})", {"linear.app"}),
    prefixed("postman_key", {"PMAK-"}, "(PMAK-[0-9a-f]{24}-[0-9a-f]{34})", {"postman.com", "getpostman.com"}),
    prefixed("grafana_cloud_token", {"glc_"}, "(glc_[0-9A-Za-z+/]{32,}={0,2})", {"grafana.com", "grafana.net"}),
    prefixed("grafana_legacy_key", {"eyJrIjoi"}, "(eyJrIjoi[0-9A-Za-z]{70,}={0,2})"),
    prefixed("new_relic_key", {"NRAK-", "NRII-", "NRIQ-"}, R"((NR(?:AK|II|IQ)-[\w-]{25,}))",
             {"newrelic.com", "nr-data.net"}),
    prefixed("dynatrace_token", {"dt0c01."}, R"((dt0c01\.[0-9A-Za-z]{24}\.[0-9A-Za-z]{64}))"),
    prefixed("posthog_key", {"phx_"}, "(phx_[0-9A-Za-z]{43,})"),
    prefixed("rootly_key", {"rootly_"}, "(rootly_[0-9a-f]{64})", {"rootly.com"}),
    prefixed("prefect_key", {"pnu_"}, "(pnu_[0-9A-Za-z]{36})", {"prefect.cloud"}),
    prefixed("readme_key", {"rdme_"}, "(rdme_[0-9a-z]{70})", {"readme.com", "readme.io"}),
    prefixed("intra42_secret", {"s-s4t2ud-", "s-s4t2af-"}, "(s-s4t2(?:ud|af)-[0-9a-f]{64})", {"42.fr"}),
    prefixed("adafruit_key", {"aio_"}, "(aio_[0-9A-Za-z]{28})", {"adafruit.com"}),
    prefixed("ubidots_token", {"BBFF-"}, "(BBFF-[0-9A-Za-z]{30})", {"ubidots.com"}),
    prefixed("voiceflow_key", {"VF."}, R"((VF\.(?:DM\.|WS\.)?[0-9a-f]{24}\.[0-9A-Za-z]{16}))", {"voiceflow.com"}),
    prefixed("notion_token", {"ntn_", "secret_"}, "((?:ntn|secret)_[0-9A-Za-z]{43,46})", {"notion.com", "notion.so"}),
    prefixed("airtable_token", {"pat"}, R"((pat[0-9A-Za-z]{14}\.[0-9a-f]{64}))", {"airtable.com"}),
    prefixed("figma_token", {"figd_", "figu_", "figo_", "figp_", "figur_", "figuh_", "figor_", "figoh_"},
             R"((fig(?:d|u|o|p|ur|uh|or|oh)_[\w-]{40,}))", {"figma.com"}),
    prefixed("frameio_token", {"fio-u-"}, R"((fio-u-[\w-]{64}))", {"frame.io"}),
    short_prefixed("adobe_client_secret", {"p8e-"}, R"((p8e-[\w-]{32}))", {"adobe.com", "adobe.io", "adobelogin.com"}),
    prefixed("contentful_token", {"CFPAT-"}, R"((CFPAT-[\w-]{43}))", {"contentful.com"}),
    prefixed("typeform_token", {"tfp_"}, R"((tfp_[\w-]{40,}))", {"typeform.com"}),
    prefixed("clickup_token", {"pk_"}, "(pk_[0-9]{7,9}_[0-9A-Z]{32})", {"clickup.com"}),
    prefixed("klaviyo_key", {"pk_"}, "(pk_(?:[0-9A-Za-z]{6}_)?[0-9a-f]{34})", {"klaviyo.com"}),
    prefixed("bannerbear_key", {"bb_pr_", "bb_ma_"}, "(bb_(?:pr|ma)_[0-9a-f]{30})", {"bannerbear.com"}),
    prefixed("hubspot_token", {"pat-na1-", "pat-eu1-"}, "(pat-(?:na|eu)1-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})",
             {"hubapi.com", "hubspot.com"}),
    prefixed("salesforce_refresh_token", {"5Aep861", "5AEP861"}, R"((5A(?:ep|EP)861[\w.]{80,}))",
             {"salesforce.com", "force.com"}),
    prefixed("zoho_token", {"1000."}, R"((1000\.[0-9a-f]{32}\.[0-9a-f]{32}))"),
    prefixed("dropbox_token", {"sl."}, R"((sl\.(?:u\.)?[\w-]{130,}))", {"dropbox.com", "dropboxapi.com"}),
    prefixed("teamwork_token", {"tkn.v1_"}, R"((tkn\.v1_[0-9A-Za-z]{71}=))", {"teamwork.com"}),
    prefixed("fullstory_key", {"na1."}, R"((na1\.[0-9A-Za-z+/]{100,}))", {"fullstory.com"}),
    measured({.name = "clickhouse_key",
              .anchors = {"4b1d"},
              .pattern = "(4b1d[0-9A-Za-z]{38})",
              .not_before = base64_bytes,
              .not_after = base64_bytes,
              .validate = has_capital,
              .hosts = {"clickhouse.cloud"}}),
    prefixed("onepassword_secret_key", {"A3-"}, "(A3-[0-9A-Z]{6}-[0-9A-Z]{6}-?[0-9A-Z]{5}(?:-[0-9A-Z]{5}){3})",
             {"1password.com", "1password.eu", "1password.ca"}),
    measured({.name = "new_relic_license_key",
              .anchors = {"FFFFNRAL"},
              .lead = 32,
              .pattern = "([0-9a-z]{32}FFFFNRAL)",
              .hosts = {"newrelic.com", "nr-data.net"}}),
    measured({.name = "maxmind_key",
              .anchors = {"_mmk"},
              .lead = 36,
              .pattern = "([0-9A-Za-z]{6}_[0-9A-Za-z]{29}_mmk)",
              .hosts = {"maxmind.com", "geolite.info"}}),
    measured({.name = "authress_key",
              .anchors = {".acc_", ".acc-"},
              .lead = 46,
              .pattern = R"(((?:sc|ext|scauth|authress)_[0-9A-Za-z]{5,30}\.[0-9A-Za-z]{4,6})"
                         R"(\.acc[_-][0-9A-Za-z-]{10,32}\.[\w+/-]{30,}={0,2}))"}),
    prefixed("mapbox_secret_token", {"sk.eyJ"}, R"((sk\.eyJ[\w-]{50,}\.[\w-]{22}))", {"mapbox.com"}),

    // Formats of no one vendor
    measured(
        {.name = "private_key",
         .anchors = {"-----BEGIN ", "IBADANBg", "IBAAKC", "IBAAKB", "MC4CAQAw", "MIGHAgEA", "MHcCAQEE", "b3BlbnNz"},
         .lead = 6,
         .pattern = "(-----BEGIN (?:[A-Z0-9]{2,10} ){0,2}PRIVATE KEY(?: BLOCK)?-----"
                    // With no armour: RSA in PKCS 8 and PKCS 1, Ed25519 and X25519, P-256 twice, and OpenSSH
                    "|MII[A-Z][0-9A-Za-z+/][AQgw]IBA(?:DANBgkqhkiG9w0BAQEFAAS|AK[BC])"
                    "|MC4CAQAwBQYDK2V[uw]BCIEI|MIGHAgEAMBMGByqGSM49|MHcCAQEEI|b3BlbnNzaC1rZXktdjEAAAAA)",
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
              // People leave @, # and other alphabets unescaped. What follows a first @ may be the host, so it has
              // nothing that could join that to an email address. A digest's name is there for the validator.
              .pattern = R"(://[\w\x80-\xff.~%+$@-]{0,64}:)"
                         R"(([\w\x80-\xff.~%+$!#&()*,;=:^-]{3,128}(?:@[\w\x80-\xbf\xc3-\xdf.~%+$!#&*^-]{0,48})?)"
                         R"(|[\w\x80-\xff.~%+$!#&()*,;=:^-]{0,2}@[\w\x80-\xbf\xc3-\xdf.~%+$!#&*^-]{2,48}))"
                         R"(@(?:sha\d{3}:|[\w\xc3-\xed\[$%/{<'"]))",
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
