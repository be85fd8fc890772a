#include "policy/rules/credentials/aws_scope.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "policy/base/text.hpp"

namespace penstock::policy {
namespace {

constexpr std::string_view domains[] = {".amazonaws.com", ".amazonaws.com.cn", ".api.aws", ".on.aws"};

// With no region in the name, these are signed for us-east-1.
constexpr std::string_view global_services[] = {"s3",      "sts", "iam",          "route53", "cloudfront",
                                                "budgets", "waf", "savingsplans", "sdb"};

// The services that do not sign under the last label before the region. `*` is any text, and the first match counts.
constexpr std::pair<std::string_view, std::string_view> signing_names[] = {
    {"sms-voice.pinpoint", "sms-voice"},  // Before "pinpoint".
    {"*-ats.iot", "iotdata"},
    {"*-chime", "chime"},
    {"*-lakeformation", "lakeformation"},
    {"*-omics", "omics"},
    {"*-v2-lex", "lex"},
    {"*.jobs.iot", "iot-jobs-data"},
    {"*marketplace", "aws-marketplace"},
    {"api.tunneling.iot", "IoTSecuredTunneling"},
    {"appconfigdata", "appconfig"},
    {"appstream2", "appstream"},
    {"appsync-api", "appsync"},
    {"aps-workspaces", "aps"},
    {"bedrock-agent", "bedrock"},
    {"bedrock-agent-runtime", "bedrock"},
    {"bedrock-agentcore-control", "bedrock-agentcore"},
    {"bedrock-data-automation", "bedrock"},
    {"bedrock-data-automation-runtime", "bedrock"},
    {"bedrock-runtime", "bedrock"},
    {"cassandra-streams", "cassandra"},
    {"cloudhsmv2", "cloudhsm"},
    {"cloudsearchdomain", "cloudsearch"},
    {"contact-lens", "connect"},
    {"data-servicediscovery", "servicediscovery"},
    {"data-signer", "signer"},
    {"data.iot", "iotdata"},
    {"data.iotevents", "ioteventsdata"},
    {"email", "ses"},
    {"forecastquery", "forecast"},
    {"ivsrealtime", "ivs"},
    {"lambda-url", "lambda"},
    {"mail-manager", "ses"},
    {"maps.geo", "geo-maps"},
    {"memory-db", "memorydb"},
    {"migrationhub-config", "mgh"},
    {"oidc", "sso-oauth"},
    {"participant.connect", "execute-api"},
    {"personalize-events", "personalize"},
    {"personalize-runtime", "personalize"},
    {"pinpoint", "mobiletargeting"},
    {"places.geo", "geo-places"},
    {"portal.sso", "awsssoportal"},
    {"routes.geo", "geo-routes"},
    {"runtime-medical-imaging", "medical-imaging"},
    {"s3-accelerate", "s3"},
    {"s3-accesspoint", "s3"},
    {"s3-control", "s3"},
    {"s3-external-1", "s3"},
    {"servicecatalog-appregistry", "servicecatalog"},
    {"stream-logs", "logs"},
    {"sync-states", "states"},
};

/// As us-east-1 and us-gov-west-1 are.
bool is_region(std::string_view label) {
  return label.size() > 4 && is_letter(label[0]) && is_letter(label[1]) && label[2] == '-' && is_digit(label.back()) &&
         std::ranges::count(label, '-') >= 2;
}

/// Takes the last label that says more than how the service is reached.
std::string_view take_last(std::string_view& name) {
  for (;;) {
    const std::size_t dot = name.rfind('.');
    std::string_view label = name.substr(dot + 1);
    name = name.substr(0, dot == std::string_view::npos ? 0 : dot);
    if (label.ends_with("-fips")) label.remove_suffix(5);
    if (label != "dualstack" && label != "vpce") return label;
  }
}

/// `name` is all that comes before the region.
std::string signing_name(std::string_view name) {
  const std::string_view last = take_last(name);
  std::string ending = '.' + std::string(last);
  for (int count = 0; count < 2 && !name.empty(); ++count) ending.insert(0, '.' + std::string(take_last(name)));
  for (const auto& [endpoint, service] : signing_names) {
    const std::string wanted =
        endpoint.starts_with('*') ? std::string(endpoint.substr(1)) : '.' + std::string(endpoint);
    if (ending.ends_with(wanted)) return std::string(service);
  }
  return std::string(last);
}

/// Reads from the right, because a customer chooses the labels on the left.
AwsScope implied_by(std::string_view host) {
  if (host.ends_with(".signin.aws.amazon.com")) return {std::string(take_until(host, '.')), "signin"};
  const auto* domain = std::ranges::find_if(domains, [&](std::string_view each) { return host.ends_with(each); });
  if (domain == std::end(domains)) return {};
  host.remove_suffix(domain->size());

  const std::string_view last = take_last(host);
  if (is_region(last)) return {std::string(last), signing_name(host)};
  if (last == "global") return {"us-east-1", signing_name(host)};
  const std::string_view before = take_last(host);
  if (last.starts_with("s3-") && is_region(last.substr(3))) return {std::string(last.substr(3)), "s3"};
  if ((last == "es" || last == "aoss") && is_region(before)) return {std::string(before), std::string(last)};
  if (last == "s3-accelerate") return {"", "s3"};
  std::string service = signing_name(last);
  if (std::ranges::find(global_services, service) == std::end(global_services)) return {};
  return {"us-east-1", std::move(service)};
}

}  // namespace

Result<AwsScope> aws_scope_for(std::string_view host, AwsScope stated) {
  AwsScope implied = implied_by(host);
  if (stated.region.empty()) stated.region = std::move(implied.region);
  if (stated.service.empty()) stated.service = std::move(implied.service);
  if (!stated.region.empty() && !stated.service.empty()) return stated;
  const char* missing = !stated.region.empty() ? "service" : stated.service.empty() ? "region and service" : "region";
  return Error{Reason::credential_unavailable,
               fmt::format("{0} does not imply an AWS {1}; give the {1} in the credential's `sigv4`", host, missing)};
}

}  // namespace penstock::policy
