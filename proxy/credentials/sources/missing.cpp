#include "proxy/credentials/sources/table.hpp"

namespace penstock::credentials {
namespace {

class Missing final : public TokenSource {
 public:
  explicit Missing(const policy::MissingSource& settings) : settings_(settings) {}

  bool is_per_subject() const override { return false; }
  net::Task<Result<Minted>> fetch(Context& /*context*/, const Subject& /*subject*/) override {
    co_return source_error(settings_.cause);
  }

 private:
  const policy::MissingSource& settings_;
};

}  // namespace

std::unique_ptr<TokenSource> make_source(const policy::MissingSource& settings) {
  return std::make_unique<Missing>(settings);
}

}  // namespace penstock::credentials
