#include "policy/rules/aws_scope.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "policy/base/text.hpp"

namespace penstock::policy {
namespace {

constexpr std::string_view domains[] = {".amazonaws.com", ".amazonaws.com.cn", ".api.aws", ".on.aws"};

// With no region in the name, these are signed for us-east-1.
constexpr std::string_view global_services[] = {"s3", "sts", "iam", "route53", "cloudfront", "budgets", "waf"};

constexpr std::pair<std::string_view, std::string_view> signing_names[] = {
    {"appconfigdata", "appconfig"},
    {"appsync-api", "appsync"},
    {"aps-workspaces", "aps"},
    {"bedrock-agent", "bedrock"},
    {"bedrock-agent-runtime", "bedrock"},
    {"bedrock-runtime", "bedrock"},
    {"email", "ses"},
    {"lambda-url", "lambda"},
    {"s3-accelerate", "s3"},
    {"s3-accesspoint", "s3"},
    {"s3-control", "s3"},
    {"s3-external-1", "s3"},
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

std::string signing_name(std::string_view label) {
  for (const auto& [endpoint, name] : signing_names) {
    if (label == endpoint) return std::string(name);
  }
  return std::string(label);
}

/// Reads from the right, because a customer chooses the labels on the left.
AwsScope implied_by(std::string_view host) {
  const auto* domain = std::ranges::find_if(domains, [&](std::string_view each) { return host.ends_with(each); });
  if (domain == std::end(domains)) return {};
  host.remove_suffix(domain->size());

  const std::string_view last = take_last(host);
  const std::string_view before = take_last(host);
  if (is_region(last)) return {std::string(last), signing_name(before)};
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
