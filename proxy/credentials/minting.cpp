#include "proxy/credentials/minting.hpp"

#include <algorithm>
#include <system_error>

#include "proxy/credentials/sources/table.hpp"

namespace penstock::credentials {
namespace {

constexpr auto time_for_last_revocations = std::chrono::seconds(3);

std::unique_ptr<TokenSource> source_of(const policy::Credential& credential) {
  return std::visit([](const auto& settings) { return make_source(settings); }, credential.minted->kind);
}

}  // namespace

Minting::Entry::Entry(CredentialPtr settings, Minting& minting)
    : credential(std::move(settings)),
      minter(*credential, source_of(*credential), minting.surroundings_),
      cache(minter, [&minting](std::function<net::Task<>()> task) { minting.thread_->spawn(std::move(task)); }) {}

Minting::Minting(const std::vector<CredentialPtr>& credentials, redaction::KnownSecrets& known, const Clock& clock,
                 std::function<void(const std::string&)> report)
    : surroundings_{known, clock, std::move(report)} {
  for (const auto& credential : credentials)
    entries_.emplace(credential->name, std::make_unique<Entry>(credential, *this));
}

bool Minting::serves(const policy::Credential& credential) const {
  const auto found = entries_.find(credential.name);
  if (found == entries_.end()) return false;
  const policy::Credential& own = *found->second->credential;
  return *own.minted == *credential.minted && own.inject == credential.inject;
}

Status Minting::start(const std::function<Result<upstream::Connector>()>& connect, MintObserver observe) try {
  auto started = net::LoopThread<upstream::Connector>::start(surroundings_.clock, connect);
  if (!started) return started.error();
  thread_ = std::move(*started);
  surroundings_.observe = std::move(observe);
  surroundings_.send = [thread = thread_.get()](upstream::HttpRequest request, upstream::Plaintext plaintext) {
    return upstream::send_request(thread->local(), std::move(request), plaintext);
  };
  for (const auto& named : entries_)
    thread_->spawn([&minter = named.second->minter] { return minter.forget_regularly(); });
  return {};
} catch (const std::system_error& error) {
  // No descriptor or thread is left, which must cost a reload and not the process.
  return Error{Reason::overloaded, std::string("cannot start to mint credentials: ") + error.what()};
}

void Minting::stop() {
  if (!thread_) return;
  for (const auto& [name, entry] : entries_) entry->cache.end_all();
  const auto settled = std::make_shared<std::promise<void>>();
  const std::future<void> outcome = settled->get_future();
  thread_->spawn([this, settled] { return settle(settled); });
  // A refresh that is cut short would sign the user out.
  const bool has_login = std::ranges::any_of(entries_, [](const auto& named) {
    return std::holds_alternative<policy::LoginSource>(named.second->credential->minted->kind);
  });
  if (outcome.wait_for(has_login ? Minter::time_limit : Duration(time_for_last_revocations)) ==
      std::future_status::timeout) {
    surroundings_.report("an issuer did not answer in time, so some tokens may stay valid until they expire");
  }
  thread_->halt();
  thread_.reset();
}

net::Task<> Minting::settle(std::shared_ptr<std::promise<void>> settled) {
  for (const auto& named : entries_) named.second->minter.stop_retrying();
  for (const auto& named : entries_) co_await named.second->cache.settled();
  settled->set_value();
}

TokenCache* Minting::cache_of(const std::string& name) {
  const auto found = entries_.find(name);
  return thread_ && found != entries_.end() ? &found->second->cache : nullptr;
}

}  // namespace penstock::credentials
