#include "policy/base/json.hpp"
#include "proxy/credentials/sources/signing_key.hpp"
#include "proxy/credentials/sources/table.hpp"

namespace penstock::credentials {
namespace {

class Jwt final : public TokenSource {
 public:
  explicit Jwt(const policy::JwtSource& settings) : settings_(settings) {}

  bool is_per_subject() const override { return true; }

  Status check(Context& context) override {
    if (const Result<SigningKey> key = SigningKey::read(context, settings_.key); !key) return key.error();
    return {};
  }

  net::Task<Result<Minted>> fetch(Context& context, const Subject& subject) override {
    co_return mint(context, subject);
  }

 private:
  Result<Minted> mint(Context& context, const Subject& subject) const {
    const Result<SigningKey> key = SigningKey::read(context, settings_.key);
    if (!key) return key.error();
    const Result<std::string> id = new_token_id();
    if (!id) return id.error();

    const WallTime now = context.clock().wall_time();
    const WallTime expiry = std::chrono::floor<std::chrono::seconds>(now + settings_.ttl);
    boost::json::object claims{
        {"iss", settings_.issuer},  {"aud", settings_.audience},   {"sub", subject.tool}, {"tool", subject.tool},
        {"iat", numeric_date(now)}, {"exp", numeric_date(expiry)}, {"jti", *id},
    };
    if (!subject.grant.empty()) claims["grant"] = subject.grant;
    Result<Secret> token = key->sign(boost::json::serialize(claims), key->id());
    if (!token) return token.error();
    return Minted{.secret = std::move(*token), .lifetime = expiry - now};
  }

  const policy::JwtSource& settings_;
};

}  // namespace

std::unique_ptr<TokenSource> make_source(const policy::JwtSource& settings) { return std::make_unique<Jwt>(settings); }

}  // namespace penstock::credentials
