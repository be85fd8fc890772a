#include "proxy/server/settings/ca_watch.hpp"

#include <fmt/format.h>

namespace penstock::server {

bool CaWatch::has_expired() const { return now() >= leaves_.authority().not_after(); }

void CaWatch::adopt(const certs::CertificateAuthority& authority) {
  if (authority.pem() == leaves_.authority().pem()) return;
  leaves_.replace(authority);
  next_check_ = {};
  report_("the CA's certificate has changed; new connections use the new one");
  if (!authority.warning().empty()) report_("warning: " + authority.warning());
}

void CaWatch::check(const policy::Policy& policy, const CaOpener& reopen) {
  using std::chrono::days;
  if (now() < next_check_) return;
  if (reopen && !policy.server.ca) {
    if (const auto authority = reopen(policy)) adopt(*authority);
  }
  const std::chrono::sys_seconds end = leaves_.authority().not_after();
  next_check_ = now() + days(1);
  if (has_expired()) return report_("the CA has expired, so no HTTPS can be inspected; replace it and reload");
  next_check_ = std::min(next_check_, end);
  if (end - now() > warning_lead) return;
  report_(
      fmt::format("warning: the CA expires within {} day(s); replace it, have clients trust the new one, and reload",
                  std::chrono::ceil<days>(end - now()).count()));
}

}  // namespace penstock::server
