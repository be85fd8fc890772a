#include <algorithm>

#include <fmt/format.h>

#include "policy/base/json.hpp"
#include "proxy/credentials/sources/table.hpp"

namespace penstock::credentials {
namespace {

constexpr std::int64_t longest_lease_seconds = std::int64_t{365} * 24 * 3600;

/// A body that is not Vault's own is not quoted: there is no telling what it holds.
Error refusal(const upstream::HttpResponse& response) {
  std::string message = fmt::format("Vault answered {}", response.status);
  const boost::json::object body = parse_json_object(response.body).value_or(boost::json::object());
  for (const char* key : {"errors", "warnings"}) {
    const boost::json::value* list = body.if_contains(key);
    if (list == nullptr || !list->is_array()) continue;
    for (const boost::json::value& line : list->get_array()) {
      if (line.is_string()) message.append(": ").append(line.get_string());
    }
  }
  std::ranges::replace_if(message, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  if (response.status == 404) message += "; check 'path', which for KV version 2 is MOUNT/data/NAME";
  if (response.status / 100 == 3) message += "; no redirect is followed, so give the active node as 'address'";
  return source_error(std::move(message));
}

/// With its slash, or empty. A lease's id starts with the path that was read, less the namespace in front.
std::string_view namespace_of(std::string_view path, std::string_view lease) {
  path = path.substr(0, path.find('?'));
  while (path.ends_with('/')) path.remove_suffix(1);
  const std::string inner = '/' + std::string(lease.substr(0, lease.rfind('/')));
  return path.ends_with(inner) ? path.substr(0, path.size() - inner.size() + 1) : std::string_view();
}

class Vault final : public TokenSource {
 public:
  explicit Vault(const policy::VaultSource& settings) : settings_(settings) {}

  bool is_per_subject() const override { return true; }

  net::Task<Result<Minted>> fetch(Context& context, const Subject& /*subject*/) override {
    const Result<upstream::HttpResponse> response = co_await call(context, "GET", settings_.path, {});
    if (!response) co_return response.error();
    const boost::json::object answer = parse_json_object(response->body).value_or(boost::json::object());
    const std::string_view lease = string_member(answer, "lease_id").value_or("");
    Result<Minted> minted = read_answer(answer, lease);
    if (minted || lease.empty()) co_return std::move(minted);

    // Or each retry would leave another lease behind.
    const Status ended = co_await end_lease(context, lease);
    if (ended) co_return minted.error();
    co_return source_error(minted.error().message + "; its lease could not be revoked: " + ended.error().message);
  }

  net::Task<Status> revoke(Context& context, const Minted& minted) override {
    return end_lease(context, minted.revocation->reveal());
  }

 private:
  net::Task<Status> end_lease(Context& context, std::string_view lease) const {
    std::string body = boost::json::serialize(boost::json::object{{"lease_id", lease}});
    const std::string path = std::string(namespace_of(settings_.path, lease)) + "sys/leases/revoke";
    const Result<upstream::HttpResponse> response = co_await call(context, "PUT", path, std::move(body));
    co_return response ? Status() : response.error();
  }

  net::Task<Result<upstream::HttpResponse>> call(Context& context, std::string_view method, std::string_view path,
                                                 std::string body) const {
    const Result<Secret> token = context.read(settings_.token);
    if (!token) co_return token.error();
    upstream::HttpRequest request{std::string(method), fmt::format("{}/v1/{}", settings_.address, path)};
    request.fields.add("X-Vault-Token", token->reveal());
    request.fields.add("X-Vault-Request", "true");
    request.body = std::move(body);
    Result<upstream::HttpResponse> response = co_await context.send(std::move(request));
    if (!response) co_return source_error("Vault cannot be reached: " + response.error().message);
    if (!response->ok()) co_return refusal(*response);
    co_return std::move(response);
  }

  Result<Minted> read_answer(const boost::json::object& answer, std::string_view lease) const {
    const boost::json::object* data = object_member(answer, "data");
    if (data == nullptr) return source_error("the answer is not a secret from Vault; check 'address' and 'path'");
    const boost::json::object* versioned = object_member(*data, "data");
    if (versioned != nullptr && data->contains("metadata")) data = versioned;
    const std::optional<std::string_view> value = string_member(*data, settings_.field);
    if (!value) {
      std::string names;
      for (const auto& member : *data) names.append(names.empty() ? "" : ", ").append(member.key());
      return source_error(
          fmt::format("the secret has no text in field '{}'; its fields are: {}", settings_.field, names));
    }

    Minted minted{Secret(*value)};
    const std::int64_t seconds = std::min(integer_member(answer, "lease_duration").value_or(0), longest_lease_seconds);
    minted.shared = lease.empty();
    minted.user = string_member(*data, "username").value_or("");
    if (!lease.empty()) minted.revocation.emplace(lease);
    // Without a lease the duration is only a hint, and KV version 1 hints at 32 days.
    if (seconds > 0 && (!lease.empty() || std::chrono::seconds(seconds) < default_lifetime)) {
      minted.lifetime = std::chrono::seconds(seconds);
    }
    return minted;
  }

  const policy::VaultSource& settings_;
};

}  // namespace

std::unique_ptr<TokenSource> make_source(const policy::VaultSource& settings) {
  return std::make_unique<Vault>(settings);
}

}  // namespace penstock::credentials
