#include <algorithm>

#include <fmt/format.h>

#include "policy/base/formats.hpp"
#include "policy/rules/url.hpp"
#include "proxy/credentials/aws/signer.hpp"
#include "proxy/credentials/sources/table.hpp"

namespace penstock::credentials {
namespace {

constexpr std::size_t max_session_name_size = 64;

/// The text of the first element of this name. STS gives these no attributes, and keys no character to escape.
std::string_view element(std::string_view xml, std::string_view name) {
  const std::string tag = fmt::format("<{}>", name);
  const std::size_t start = xml.find(tag);
  if (start == std::string_view::npos) return {};
  xml.remove_prefix(start + tag.size());
  const std::size_t end = xml.find('<');
  return end == std::string_view::npos ? std::string_view() : trim(xml.substr(0, end));
}

/// CloudTrail shows it. A long tool name gives way to the grant's id.
std::string session_name(const Subject& subject) {
  const std::string grant = subject.grant.empty() ? "" : '@' + subject.grant.substr(0, max_session_name_size / 2);
  std::string name = ("penstock-" + subject.tool).substr(0, max_session_name_size - grant.size()) + grant;
  const auto is_refused = [](char c) {
    return !is_letter(c) && !is_digit(c) && std::string_view("_+=,.@-").find(c) == std::string_view::npos;
  };
  std::ranges::replace_if(name, is_refused, '-');
  return name;
}

class Aws final : public TokenSource {
 public:
  explicit Aws(const policy::AwsSource& settings) : settings_(settings) {}

  bool is_per_subject() const override { return !settings_.role_arn.empty(); }

  net::Task<Result<Minted>> fetch(Context& context, const Subject& subject) override {
    if (settings_.role_arn.empty()) co_return own_keys(context);
    const WallTime now = context.clock().wall_time();
    Result<upstream::HttpRequest> request = role_request(context, subject);
    if (!request) co_return request.error();
    const Result<upstream::HttpResponse> response = co_await context.send(std::move(*request));
    if (!response) co_return response.error();
    co_return session_in(*response, now);
  }

 private:
  Result<Minted> own_keys(Context& context) const {
    if (!settings_.access_key_id || !settings_.secret_access_key) return source_error("the source has no keys");
    Result<Secret> id = context.read(*settings_.access_key_id);
    if (!id) return id.error();
    Result<Secret> key = context.read(*settings_.secret_access_key);
    if (!key) return key.error();
    Minted keys{.secret = std::move(*key), .key_id = std::move(*id)};
    if (settings_.session_token) {
      Result<Secret> token = context.read(*settings_.session_token);
      if (!token) return token.error();
      keys.session_token = std::move(*token);
    }
    return keys;
  }

  Result<upstream::HttpRequest> role_request(Context& context, const Subject& subject) const {
    upstream::HttpRequest request{.method = "POST", .url = settings_.sts_url};
    request.fields.add("Content-Type", "application/x-www-form-urlencoded");
    std::string& form = request.body;
    append_form_field(form, "Action", settings_.web_identity_token ? "AssumeRoleWithWebIdentity" : "AssumeRole");
    append_form_field(form, "Version", "2011-06-15");
    append_form_field(form, "RoleArn", settings_.role_arn);
    append_form_field(form, "RoleSessionName", session_name(subject));
    append_form_field(form, "DurationSeconds", std::to_string(settings_.ttl / std::chrono::seconds(1)));
    if (!settings_.external_id.empty()) append_form_field(form, "ExternalId", settings_.external_id);
    if (!settings_.session_policy.empty()) append_form_field(form, "Policy", settings_.session_policy);

    if (settings_.web_identity_token) {
      const Result<Secret> token = context.read(*settings_.web_identity_token);
      if (!token) return token.error();
      append_form_field(form, "WebIdentityToken", token->reveal());
    } else if (Status made = sign(context, request); !made) {
      return made.error();
    }
    return request;
  }

  Status sign(Context& context, upstream::HttpRequest& request) const {
    const Result<Minted> keys = own_keys(context);
    if (!keys) return keys.error();
    const Result<policy::Url> url = policy::Url::parse(request.url);
    if (!url) return url.error();
    const Result<policy::AwsScope> implied = policy::aws_scope_for(url->authority.host.text(), {"", "sts"});
    Result<http::RequestHead> head = upstream::head_for(request, *url);
    if (!head) return head.error();
    aws::sign(*head, aws::hash_of(request.body), aws::keys_of(keys->key_id, keys->secret, keys->session_token),
              implied ? *implied : policy::AwsScope{"us-east-1", "sts"}, context.clock().wall_time());
    request.fields = std::move(head->fields);
    return {};
  }

  Result<Minted> session_in(const upstream::HttpResponse& response, WallTime asked) const {
    const std::string_view xml = response.body;
    if (!response.ok()) {
      const std::string_view code = element(xml, "Code");
      if (code.empty()) return source_error(fmt::format("STS answered {}", response.status));
      return source_error(fmt::format("STS answered {}: {}: {}", response.status, code, element(xml, "Message")));
    }
    const std::string_view id = element(xml, "AccessKeyId");
    const std::string_view key = element(xml, "SecretAccessKey");
    const std::string_view token = element(xml, "SessionToken");
    const std::optional<WallTime> expiry = parse_iso_time(element(xml, "Expiration"));
    if (id.empty() || key.empty() || token.empty() || !expiry) {
      return source_error("STS's answer holds no whole set of keys; check sts_url");
    }
    if (*expiry <= asked) return source_error("STS's keys have expired already; check this machine's clock");
    return Minted{.secret = Secret(key),
                  .lifetime = std::min<Duration>(*expiry - asked, settings_.ttl),
                  .key_id = Secret(id),
                  .session_token = Secret(token)};
  }

  const policy::AwsSource& settings_;
};

}  // namespace

std::unique_ptr<TokenSource> make_source(const policy::AwsSource& settings) { return std::make_unique<Aws>(settings); }

}  // namespace penstock::credentials
