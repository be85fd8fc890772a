#include "proxy/credentials/secret_reader.hpp"
#include "proxy/credentials/stored.hpp"

namespace penstock::credentials {
namespace {

class EnvSource final : public Stored {
 public:
  explicit EnvSource(policy::SecretRef reference) : reference_(std::move(reference)) {}

  /// Nothing changes a running process's environment.
  std::optional<Version> version() const override { return Version{}; }
  Result<Secret> read() const override { return read_secret(reference_); }

 private:
  policy::SecretRef reference_;
};

}  // namespace

std::unique_ptr<Stored> make_env_source(const policy::SecretRef& reference) {
  return std::make_unique<EnvSource>(reference);
}

}  // namespace penstock::credentials
