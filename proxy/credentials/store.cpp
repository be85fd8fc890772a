#include "proxy/credentials/store.hpp"

#include <chrono>
#include <cstdio>
#include <mutex>
#include <utility>
#include <variant>

#include <fmt/format.h>

#include "policy/rules/credentials/credential_sources.hpp"
#include "proxy/credentials/minting.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/credentials/stored.hpp"

namespace penstock::credentials {
namespace {

// Requests that come in a burst share one look at a file.
constexpr Duration time_between_looks = std::chrono::microseconds(200);

/// The cause names the operator's files, which are none of the client's business.
Error unavailable(const policy::Credential& credential) {
  // This one's cause is written for the client, and no policy has its name.
  if (const auto* missing =
          credential.minted ? std::get_if<policy::MissingSource>(&credential.minted->kind) : nullptr) {
    return {Reason::credential_unavailable, missing->cause};
  }
  return {Reason::credential_unavailable,
          fmt::format("the credential '{}' is unavailable; the proxy prints the cause on its stderr", credential.name)};
}

}  // namespace

struct Store::Entry {
  std::shared_ptr<const policy::Credential> credential;
  std::unique_ptr<Stored> source;

  std::mutex mutex;                        // Guards what follows.
  std::optional<Stored::Version> version;  // Set only while `injection` is known to come from that version.
  Instant next_look;                       // Until then, `version` is taken to hold.
  std::shared_ptr<const Injection> injection;
  std::size_t secret_size = 0;
  std::string reported_cause;
};

void report_on_stderr(const std::string& message) { std::fprintf(stderr, "penstock: %s\n", message.c_str()); }

Store::Store(const policy::Policy& policy, redaction::KnownSecrets& known, const Clock& clock, Report report,
             const Store* previous)
    : known_(known), clock_(clock), report_(std::move(report)) {
  std::vector<Minting::CredentialPtr> fresh;
  for (const auto& credential : policy.credentials) {
    if (credential->minted) {
      const bool was_minted = previous != nullptr && previous->mintings_.contains(credential->name);
      const std::shared_ptr<Minting> earlier = was_minted ? previous->mintings_.at(credential->name) : nullptr;
      if (earlier && earlier->serves(*credential)) {
        mintings_.emplace(credential->name, earlier);
      } else {
        fresh.push_back(credential);
      }
      continue;
    }
    auto entry = std::make_unique<Entry>();
    entry->credential = credential;
    entry->source = make_stored(*credential->source, clock);
    entries_.emplace(credential->name, std::move(entry));
  }
  if (!fresh.empty()) new_minting_ = std::make_shared<Minting>(fresh, known, clock, report_);
  for (const auto& credential : fresh) {
    // Each credential has a count of its own, so that its tokens end with the last store that has it.
    const auto end_tokens = [owner = new_minting_, name = credential->name](Minting* /*minting*/) {
      if (TokenCache* cache = owner->cache_of(name)) cache->end_all();
    };
    mintings_.emplace(credential->name, std::shared_ptr<Minting>(new_minting_.get(), end_tokens));
  }
}

Store::~Store() = default;

Status Store::start(const std::function<Result<upstream::Connector>()>& connect, MintObserver observe) {
  return new_minting_ ? new_minting_->start(connect, std::move(observe)) : Status();
}

void Store::stop() {
  for (const auto& [name, minting] : mintings_) minting->stop();
}

TokenCache* Store::cache_of(const policy::Credential& credential) {
  const auto found = mintings_.find(credential.name);
  return found == mintings_.end() ? nullptr : found->second->cache_of(credential.name);
}

net::Task<Result<std::shared_ptr<const Injection>>> Store::token_for(const policy::Credential& credential,
                                                                     Caller caller) {
  TokenCache* cache = cache_of(credential);
  if (cache == nullptr) co_return unavailable(credential);
  std::shared_ptr<const Injection> token = co_await cache->obtain(caller);
  if (!token) co_return unavailable(credential);
  co_return std::move(token);
}

bool Store::has_token(const policy::Credential& credential, Caller caller) {
  TokenCache* cache = cache_of(credential);
  return cache != nullptr && cache->has_token(caller);
}

void Store::note_refused(const policy::Credential& credential, Caller caller, const Injection& token) {
  if (TokenCache* cache = cache_of(credential)) cache->drop(caller, token);
}

void Store::end_grant(std::string_view id) {
  for (const auto& [name, minting] : mintings_) {
    if (TokenCache* cache = minting->cache_of(name)) cache->end_grant(id);
  }
}

Status Store::check(const policy::Credential& credential) {
  const std::shared_ptr<Minting>& minting = mintings_.at(credential.name);
  return minting == new_minting_ ? minting->check(credential) : Status();
}

Result<std::shared_ptr<const Injection>> Store::injection_for(const policy::Credential& credential) {
  const auto found = entries_.find(credential.name);
  if (found == entries_.end()) return unavailable(credential);
  Entry& entry = *found->second;

  const Instant now = clock_.now();
  std::unique_lock lock(entry.mutex);
  if (entry.version && now < entry.next_look) return entry.injection;
  lock.unlock();  // So that workers stat side by side.
  const auto version = entry.source->version();
  lock.lock();
  if (version && version == entry.version) {
    entry.next_look = now + time_between_looks;
    return entry.injection;
  }

  if (const Status refreshed = refresh(entry); !refreshed) {
    const std::string cause = refreshed.error().message;
    if (std::exchange(entry.reported_cause, cause) != cause) {
      report_(fmt::format("credential '{}' is unavailable: {}", credential.name, cause));
    }
    return unavailable(credential);
  }
  if (!std::exchange(entry.reported_cause, {}).empty()) {
    report_(fmt::format("credential '{}' is available again", credential.name));
  }
  return entry.injection;
}

Result<std::size_t> Store::preload(const policy::Credential& credential) {
  const auto found = entries_.find(credential.name);
  if (found == entries_.end()) return unavailable(credential);
  Entry& entry = *found->second;

  const std::lock_guard lock(entry.mutex);
  if (const Status refreshed = refresh(entry); !refreshed) return refreshed.error();
  return entry.secret_size;
}

Status Store::refresh(Entry& entry) {
  entry.version.reset();
  const auto version = entry.source->version();
  const auto secret = entry.source->read();
  if (!secret) return secret.error();
  if (Status adopted = adopt(entry, *secret); !adopted) return adopted;
  // If it changed meanwhile, there is no telling which version was read.
  if (entry.source->version() == version) entry.version = version;
  return {};
}

Status Store::adopt(Entry& entry, const Secret& secret) {
  const policy::Credential& credential = *entry.credential;
  auto injection = make_injection(credential.inject, secret);
  if (!injection) {
    return Error{Reason::bad_configuration, describe(*credential.source) + ' ' + injection.error().message};
  }
  if (Status added = known_.add(describe(*credential.source), secret); !added) return added;
  if (injection->encoded) {
    const std::string name = fmt::format("the encoded form of credential '{}'", credential.name);
    if (Status added = known_.add(name, *injection->encoded); !added) return added;
  }
  entry.injection = std::make_shared<const Injection>(std::move(*injection));
  entry.secret_size = secret.size();
  return {};
}

}  // namespace penstock::credentials
