#include "proxy/server/settings/audit_log.hpp"

#include <fmt/format.h>

#include "proxy/credentials/secret_reader.hpp"

namespace penstock::server {
namespace {

Result<Secret> load_key(const policy::SecretRef& reference, redaction::KnownSecrets& known) {
  const auto unusable = [](const std::string& why) { return Error{Reason::bad_configuration, "audit.key: " + why}; };
  Result<Secret> key = credentials::read_secret(reference);
  if (!key) return unusable(key.error().message);
  if (const Status added = known.add("audit.key", *key); !added) return unusable(added.error().message);
  return key;
}

}  // namespace

Result<std::unique_ptr<audit::Log>> open_audit_log(const policy::Audit& settings, bool is_for_run,
                                                   redaction::KnownSecrets& known, const Clock& clock,
                                                   audit::Report report, audit::Keeping keeping,
                                                   std::vector<std::string>& warnings) {
  const Result<Secret> key = settings.key ? load_key(*settings.key, known) : Secret("");
  if (!key) return key.error();
  if (settings.key && key->size() < redaction::min_traffic_secret_size) {
    warnings.push_back(fmt::format("audit.key is under {} bytes, so it can be guessed and is not masked in traffic",
                                   redaction::min_traffic_secret_size));
  }
  keeping.key = key->reveal();
  keeping.sync = settings.sync;
  // A run does not reopen its log, since a file that is made later could not be hidden from its command.
  keeping.reopens = !is_for_run && settings.path.has_value();
  keeping.shared = is_for_run;
  if (settings.max_size) keeping.rotation = {*settings.max_size, settings.keep};
  return audit::Log::open(settings.path, clock, {}, std::move(report), keeping);
}

}  // namespace penstock::server
