#include <mutex>

#include "proxy/credentials/sources/table.hpp"
#include "proxy/credentials/stored.hpp"
#include "proxy/tls/client_identity.hpp"

namespace penstock::credentials {
namespace {

class Certificate final : public TokenSource {
 public:
  explicit Certificate(const policy::CertificateSource& settings)
      : cert_(make_stored(settings.cert, system_clock())), key_(make_stored(settings.key, system_clock())) {}

  bool is_per_subject() const override { return false; }

  Status check(Context& context) override {
    const Result<Minted> read = load(context);
    return read ? Status() : read.error();
  }

  net::Task<Result<Minted>> fetch(Context& context, const Subject& /*subject*/) override {
    const Versions before = versions();
    Result<Minted> minted = load(context);
    const std::scoped_lock lock(mutex_);
    loaded_ = minted ? before : Versions();
    co_return std::move(minted);
  }

  bool is_outdated(const Clock& /*clock*/) const override {
    const Versions now = versions();
    const std::scoped_lock lock(mutex_);
    return !now.first || !now.second || now != loaded_;
  }

 private:
  using Versions = std::pair<std::optional<Stored::Version>, std::optional<Stored::Version>>;

  Versions versions() const { return {cert_->version(), key_->version()}; }

  Result<Minted> load(Context& context) const {
    const Result<Secret> chain = cert_->read();
    if (!chain) return chain.error();
    const Result<Secret> key = key_->read();
    if (!key) return key.error();
    const WallTime now = context.clock().wall_time();
    const auto identity = net::ClientIdentity::load(chain->reveal(), *key, now);
    if (!identity) return identity.error();
    return Minted{.secret = *key, .lifetime = (*identity)->not_after() - now, .identity = *identity};
  }

  const std::unique_ptr<Stored> cert_;
  const std::unique_ptr<Stored> key_;
  mutable std::mutex mutex_;
  Versions loaded_;
};

}  // namespace

std::unique_ptr<TokenSource> make_source(const policy::CertificateSource& settings) {
  return std::make_unique<Certificate>(settings);
}

}  // namespace penstock::credentials
