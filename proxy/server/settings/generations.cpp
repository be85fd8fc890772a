#include "proxy/server/settings/generations.hpp"

#include "proxy/credentials/secret_reader.hpp"
#include "proxy/credentials/startup.hpp"

namespace penstock::server {

Result<std::shared_ptr<Generation>> Generation::load(std::shared_ptr<const policy::Policy> policy,
                                                     redaction::KnownSecrets& known, const Clock& clock,
                                                     const credentials::Store::Report& report,
                                                     const Generation* previous) {
  auto made = std::make_shared<Generation>();
  made->policy = std::move(policy);
  made->store = std::make_unique<credentials::Store>(*made->policy, known, clock, report,
                                                     previous != nullptr ? previous->store.get() : nullptr);
  Result<std::vector<std::string>> warnings = credentials::load_secrets(*made->policy, *made->store, known);
  if (!warnings) return warnings.error();
  made->warnings = std::move(*warnings);
  Result<policy::ToolIdentifier> identifier = policy::ToolIdentifier::create(
      *made->policy, credentials::read_secret, previous != nullptr ? &*previous->identifier : nullptr);
  if (!identifier) return identifier.error();
  made->identifier.emplace(std::move(*identifier));
  if (const auto& settings = made->policy->server.webhook) {
    const auto target = Webhook::load(*settings, known);
    if (!target) return target.error();
    made->webhook = *target;
  }
  made->snapshot.emplace(pipeline::Snapshot{*made->policy, *made->identifier, *made->store});
  return made;
}

void Generations::install(std::shared_ptr<Generation> generation) {
  const std::lock_guard lock(mutex_);
  live_.push_back(std::move(generation));
}

std::shared_ptr<Generation> Generations::current() const {
  const std::lock_guard lock(mutex_);
  return live_.back();
}

pipeline::SnapshotPtr Generations::snapshot() const {
  const std::shared_ptr<Generation> generation = current();
  return {generation, &*generation->snapshot};
}

std::vector<std::shared_ptr<Generation>> Generations::all() const {
  const std::lock_guard lock(mutex_);
  return live_;
}

void Generations::reap() {
  std::vector<std::shared_ptr<Generation>> unused;  // Outlives the lock.
  const std::lock_guard lock(mutex_);
  for (std::size_t index = 0; index + 1 < live_.size(); ++index) {
    if (live_[index].use_count() == 1) unused.push_back(std::move(live_[index]));
  }
  std::erase(live_, nullptr);
}

void Generations::end_grant(std::string_view id) {
  for (const auto& generation : all()) generation->store->end_grant(id);
}

void Generations::stop() {
  for (const auto& generation : all()) generation->store->stop();
}

}  // namespace penstock::server
