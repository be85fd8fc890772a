#pragma once

#include "policy/redaction/known_secrets.hpp"
#include "policy/rules/policy.hpp"
#include "proxy/audit/write/log.hpp"

namespace penstock::server {

/// Opens the audit log as the policy describes it, and makes its key a known secret. `keeping` has what is not in
/// the policy's `audit`.
Result<std::unique_ptr<audit::Log>> open_audit_log(const policy::Audit& settings, bool is_for_run,
                                                   redaction::KnownSecrets& known, const Clock& clock,
                                                   audit::Report report, audit::Keeping keeping,
                                                   std::vector<std::string>& warnings);

}  // namespace penstock::server
